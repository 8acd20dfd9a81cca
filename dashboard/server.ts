import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Client } from '../shared/client/client.ts';
import { BatonError, hasCode, messageOf } from '../shared/system/errors.ts';
import { timelineOf } from './feed.ts';
import { foreignness, hasToken } from './guard.ts';
import { SharedFeed } from './shared-feed.ts';

interface Settings {
  port: number;
  bindAddress: string;
  /** The names that a request's Host header may have. */
  names: string[];
  token: string;
  script: Buffer;
}

/** The page and its script hold no data, so they alone need no token. */
const page = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>Baton</title>
<script type="module" src="page.js"></script>
<body><noscript>The dashboard needs JavaScript.</noscript></body>
`;

const everyAnswer = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
};

function begin(response: ServerResponse, status: number, type = 'text/plain'): ServerResponse {
  return response.writeHead(status, { ...everyAnswer, 'content-type': `${type}; charset=utf-8` });
}

export async function serveDashboard(
  client: Client,
  settings: Settings,
): Promise<{ port: number; close(): void }> {
  const { port, bindAddress: host, names, token, script } = settings;
  let feed: SharedFeed | undefined;

  async function answer(
    { method, url = '', headers }: IncomingMessage,
    response: ServerResponse,
  ): Promise<unknown> {
    const foreign = foreignness(headers, names);
    if (foreign) return begin(response, 403).end(foreign);
    if (method !== 'GET')
      return begin(response.setHeader('allow', 'GET'), 405).end('the dashboard only reads');
    const [path, query] = url.split('?');
    if (path === '/') return begin(response, 200, 'text/html').end(page);
    if (path === '/page.js') return begin(response, 200, 'text/javascript').end(script);
    if (!hasToken(headers, token))
      return begin(response.setHeader('www-authenticate', 'Bearer'), 401).end(
        'the token is missing or wrong',
      );

    const asked = new URLSearchParams(query);
    const json = (body: unknown): unknown =>
      begin(response, 200, 'application/json').end(JSON.stringify(body));
    // A browser opens six connections to one server at most, so no answer may wait for news.
    if (path === '/feed') {
      if (!feed || feed.hasStopped) feed = new SharedFeed(client);
      return json(feed.since(asked.get('since') ?? ''));
    }
    if (path !== '/timeline') return begin(response, 404).end('there is no such page');
    if (!client.connected) return begin(response, 502).end('NATS does not answer');
    const closed = new AbortController();
    response.on('close', () => closed.abort());
    return json(await timelineOf(client, asked.get('cluster') ?? '', asked.get('id') ?? '', closed.signal));
  }

  const server = createServer((request, response) => {
    answer(request, response).catch((error) =>
      begin(response, hasCode(error, 'BadRequest') ? 400 : 502).end(messageOf(error)),
    );
  });
  await once(server.listen({ host, port }), 'listening').catch((cause) => {
    throw new BatonError(
      hasCode(cause, 'EADDRINUSE') ? 'PortTaken' : 'BadRequest',
      `the dashboard cannot listen on ${host}, port ${port}: ${messageOf(cause)}`,
      { cause },
    );
  });
  return {
    port: (server.address() as AddressInfo).port,
    close() {
      feed?.stop();
      server.close().closeAllConnections();
    },
  };
}
