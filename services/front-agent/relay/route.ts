import { once } from 'node:events';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import type { RouteConfig, RouteStatus } from '../../../shared/host/relay/protocol.ts';
import { BatonError, messageOf } from '../../../shared/system/errors.ts';
import { connectionLimit } from './capacity.ts';
import { Connection, dial, introduce } from './connection.ts';
import { acceptLending } from './sockets.ts';

const backlog = 4096;

/** A listening port, whose new connections go to its present backend. */
export class Route {
  config: RouteConfig;
  switchedAt = 0;
  mostConnections = connectionLimit();
  readonly #connections = new Set<Connection>();
  readonly server: Server;
  #binding: Promise<void> | undefined;
  #failure: string | undefined;
  #refused = 0;

  constructor(config: RouteConfig) {
    this.config = config;
    this.server = createServer().on('listening', () =>
      acceptLending(this.server, (client) => this.#accept(client)),
    );
  }

  /** Binds the port, unless it is bound, or takes over the socket that another relay has bound. */
  listen(inherited?: Server): Promise<void> {
    this.#binding ??= this.#bind(inherited);
    return this.#binding;
  }

  async #bind(inherited: Server | undefined): Promise<void> {
    const { address, port } = this.config;
    try {
      await once(this.server.listen(inherited ?? { host: address, port }, backlog), 'listening');
      this.config = { ...this.config, port: (this.server.address() as AddressInfo).port };
      this.#failure = undefined;
    } catch (error) {
      this.#binding = undefined;
      this.#failure = messageOf(error);
      throw new BatonError('PortTaken', `cannot listen on ${address}:${port}: ${this.#failure}`);
    }
  }

  #accept(client: Socket): void {
    const { backend, via } = this.config;
    client.setNoDelay().setKeepAlive(true, 60_000);
    if (!backend) client.destroy();
    else if (this.#connections.size >= this.mostConnections) this.#refuse(client);
    else if (via) this.join(client, introduce(client, via), via);
    else this.join(client, dial(backend), backend);
  }

  #refuse(client: Socket): void {
    client.destroy();
    // Only the 1st, 10th, 100th refusal and so on is logged, so that a flood cannot fill the log.
    if (/^10*$/.test(String(++this.#refused)))
      console.error(
        `relay: ${this.config.route} is full at ${this.mostConnections} connections: ${this.#refused} refused so far`,
      );
  }

  join(client: Socket, server: Socket, backend: string): Connection {
    const connection: Connection = new Connection(client, server, backend, () =>
      this.#connections.delete(connection),
    );
    this.#connections.add(connection);
    return connection;
  }

  connections(backend?: string): Connection[] {
    return [...this.#connections].filter((each) => backend === undefined || each.backend === backend);
  }

  status(): RouteStatus {
    const connections: Record<string, number> = {};
    for (const { backend } of this.#connections) connections[backend] = (connections[backend] ?? 0) + 1;
    return { ...this.config, failure: this.#failure, connections, refused: this.#refused };
  }

  /** Closes one backend's connections, or all, and says how many. */
  disconnect(backend?: string): number {
    const doomed = this.connections(backend);
    for (const connection of doomed) {
      connection.destroy();
      this.#connections.delete(connection);
    }
    return doomed.length;
  }

  close(): void {
    this.server.close();
    this.disconnect();
  }
}
