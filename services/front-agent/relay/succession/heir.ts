import type { Server, Socket } from 'node:net';
import { Route } from '../route.ts';
import type { Bequest, Progress } from './messages.ts';

const report = (progress: Progress): unknown => process.send?.(progress);

/** Takes a predecessor's sockets. `serve` is called with the routes once all listeners have come. */
export function inherit(serve: (routes: Map<string, Route>) => Promise<void>): Promise<void> {
  const routes = new Map<string, Route>();
  let client: Socket | undefined;

  function take(socket: Socket): Socket {
    socket.allowHalfOpen = true;
    return socket.on('error', () => {});
  }

  return new Promise((resolve, reject) => {
    process.on('message', (message: Bequest, handle) => {
      if (message.kind === 'listener') {
        const route = routes.get(message.config.route) ?? new Route(message.config);
        routes.set(message.config.route, route);
        route.listeners.inherit(handle as Server).catch(reject);
      } else if (message.kind === 'serve') {
        serve(routes)
          .then(() => void report('serving'))
          .then(resolve, reject);
      } else if (message.kind === 'client') {
        client = take(handle as Socket);
      } else if (message.kind === 'server' && client) {
        const [route, server] = [routes.get(message.route), take(handle as Socket)];
        if (route) route.join(client, server, message.knowledge.backend).recall(message.knowledge);
        else for (const socket of [client, server]) socket.destroy();
      }
    });
    process.once('disconnect', () => reject(new Error('the relay before this one has gone')));
    report('ready');
  });
}
