import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { connect as connectTls } from 'node:tls';
import { expect, onTestFinished } from 'vitest';
import { serveControl } from '../../../services/front-agent/control.ts';
import { startRelay } from '../../../services/front-agent/relay/relay.ts';
import { RelayClient } from '../../../shared/host/relay/client.ts';
import { relayVerbs } from '../../../shared/host/relay/protocol.ts';
import { eventually, listen, tempDir } from '../../support/basics.ts';

export const address = '127.0.0.1';
export const route = 'prod';

/** A relay in this process, steered over its control socket. Its routes close with the test. */
export async function openRelay(dir = tempDir()) {
  mkdirSync(dir, { recursive: true });
  const [statePath, socketPath] = [join(dir, 'routes.json'), join(dir, 'control.sock')];
  const { handlers, routes } = await startRelay(statePath);
  onTestFinished(async () => {
    for (const each of await handlers.list({})) await handlers.close(each);
  });
  await serveControl(socketPath, relayVerbs, handlers);
  return Object.assign(new RelayClient(socketPath), { statePath, socketPath, handlers, routes });
}

/** One end of a connection, and all that has happened to it. */
export class Peer {
  received = '';
  ended = false;

  constructor(socket) {
    this.socket = socket;
    socket.on('data', (chunk) => {
      this.received += chunk.toString('latin1');
    });
    // A reset ends it as surely as a FIN does.
    for (const event of ['end', 'error']) {
      socket.on(event, () => {
        this.ended = true;
      });
    }
    onTestFinished(() => void socket.destroy());
  }

  hears(text) {
    return eventually(() => expect(this.received).toBe(text));
  }

  hearsEnd() {
    return eventually(() => expect(this.ended).toBe(true));
  }

  /** Sends the text, and waits until it has come out at the other end. */
  async tell(other, text) {
    const expected = other.received + text;
    this.socket.write(text, 'latin1');
    await other.hears(expected);
  }
}

export const dial = (port) => new Peer(connect({ host: address, port, allowHalfOpen: true }));

/** A server that says only what the test makes it say. */
export async function startBackend() {
  const server = createServer({ allowHalfOpen: true });
  const backend = `${address}:${await listen(server)}`;
  return {
    backend,
    server,
    /** Both ends of a new connection to `port`, which must lead here. */
    async connectVia(port) {
      const client = dial(port);
      const [socket] = await once(server, 'connection');
      return { client, server: new Peer(socket) };
    },
  };
}

/** Opens a route to a new backend. */
export async function openRoute(relay, name = route, wanted = 0) {
  const { port } = await relay.send('open', { route: name, address, port: wanted });
  return { port, ...(await switchRoute(relay, port, name)) };
}

/** Points a route at a new backend. */
export async function switchRoute(relay, port, name = route) {
  const { backend, server, connectVia } = await startBackend();
  await relay.send('set', { route: name, backend });
  return { backend, server, connectVia, connect: () => connectVia(port) };
}

/** The first bytes that Node's TLS client sends. */
export async function clientHello(options) {
  const server = createServer();
  const client = connectTls({ host: address, port: await listen(server), ...options }).on('error', () => {});
  const peer = new Peer((await once(server, 'connection'))[0]);
  const bytes = () => Buffer.from(peer.received, 'latin1');
  await eventually(() => expect(bytes()).toHaveLength(5 + bytes().readUInt16BE(3)));
  client.destroy();
  return bytes();
}
