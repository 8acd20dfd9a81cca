import { once } from 'node:events';
import { connect } from 'node:net';

/** Why a TCP connection cannot be made within `ms`, if it cannot. */
export function whyNoConnection(host: string, port: number, ms: number): Promise<string | undefined> {
  const socket = connect({ host, port }).on('error', () => {});
  return once(socket, 'connect', { signal: AbortSignal.timeout(ms) })
    .then(
      () => undefined,
      ({ code }) => (code === 'ABORT_ERR' ? 'no answer' : String(code)),
    )
    .finally(() => socket.destroy());
}
