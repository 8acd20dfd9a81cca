// Put in place of Node's modules, but for the file system.
import { EventEmitter } from 'node:events';
import { systemError } from '../world/disk.ts';
import { current, effect, here, later, pass, world } from '../world/kernel.ts';

export const hostname = () => here().name;
export const totalmem = () => 2 ** 34;
export const availableParallelism = () => 4;
export const networkInterfaces = () => ({
  eth0: here().addresses.map((address) => ({ family: 'IPv4', internal: false, address })),
});
export const randomUUID = () =>
  `00000000-0000-4000-8000-${`${world.random.between(0, 2 ** 31)}`.padStart(12, '0')}`;
export const randomBytes = (length) =>
  Buffer.from(Array.from({ length }, () => world.random.between(0, 255)));
export const realpath = async (path) => path;

export function setTimeout(ms, _, { signal }) {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) return reject(signal.reason);
    const stop = () => reject(signal.reason);
    signal?.addEventListener('abort', stop);
    later(Math.max(1, Math.ceil(ms)), current, () => {
      signal?.removeEventListener('abort', stop);
      resolve();
    });
  });
}
export const setImmediate = () => pass(0);

/** The relay's listeners. No client ever connects. */
export function createServer() {
  const [server, owner, host] = [new EventEmitter(), current, here()];
  let [address, port] = [];
  return Object.assign(server, {
    listen(at) {
      const bound = owner.alive && host.listen(at.port, owner);
      if (bound) [address, port] = [at.host, at.port];
      queueMicrotask(() =>
        bound ? server.emit('listening') : server.emit('error', systemError('EADDRINUSE', at.port)),
      );
      return server;
    },
    address: () => ({ address, port }),
    close: () => host.unlisten(port, owner),
  });
}

export const createSecureContext = () => {};
export class Agent {
  destroy() {}
}
export const text = async ({ body }) => body;

export function request({ host: address, port, method, path, signal }, respond) {
  const [listeners, caller] = [{}, current];
  const host = address === '127.0.0.1' ? here() : here().hostAt(address);
  return {
    on(event, listener) {
      listeners[event] = listener;
    },
    end(body) {
      if (signal?.aborted) return void later(0, caller, () => listeners.error(signal.reason));
      if (method) effect(`${method} ${path}`);
      if (!host) return void later(1500, caller, () => listeners.error(systemError('ETIMEDOUT', port)));
      later(world.random.between(0, 3), world.nature, () => {
        const [statusCode, answer] = host.answer(port, method, path, body && JSON.parse(body)) ?? [];
        // The rewriting of objects takes long enough for a crash or the next roll to meet it.
        later(method === 'PATCH' ? 3000 : 0, caller, () =>
          statusCode
            ? respond({ statusCode, body: JSON.stringify(answer) })
            : listeners.error(systemError('ECONNREFUSED', port)),
        );
      });
    },
  };
}
