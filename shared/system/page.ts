import { get, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { loopback } from './ports.ts';

/** The text of a health or metrics page, which are served without TLS. */
export async function page(port: number, path: string, signal: AbortSignal): Promise<string> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    // `fetch` and the global agent go through the proxy if NODE_USE_ENV_PROXY is set.
    get({ host: loopback, port, path, signal, agent: false }, resolve).on('error', () =>
      reject(new Error(`${path} does not answer`)),
    );
  });
  const body = await text(response);
  if (response.statusCode !== 200)
    throw new Error(`${path} answered ${response.statusCode}: ${body.slice(0, 200)}`);
  return body;
}
