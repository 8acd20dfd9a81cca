import type { Socket } from 'node:net';
import { type Binding, covers, nameOf, strayGraceMs } from '../../../shared/host/relay/binding.ts';
import type { RouteConfig, RouteStatus } from '../../../shared/host/relay/protocol.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { connectionLimit } from './capacity.ts';
import { Connection, dial, introduce } from './connection.ts';
import { Handoff } from './handoff.ts';
import { Listeners } from './listeners.ts';

/** One or more listening ports, whose new connections go to the present backend. */
export class Route {
  config: RouteConfig;
  switchedAt = 0;
  mostConnections = connectionLimit();
  readonly listeners = new Listeners((client) => this.#accept(client));
  readonly #connections = new Set<Connection>();
  #handoff: Handoff | undefined;
  #refused = 0;
  #isClosed = false;
  /** It also runs in a successor, which may be given such connections. */
  readonly #grace = setTimeout(() => this.#closeStrays(), strayGraceMs).unref();

  constructor(config: RouteConfig) {
    this.config = config;
    void this.#followTerminator();
  }

  get #bindings(): Binding[] {
    return this.#isClosed ? [] : [this.config, ...(this.config.also ?? [])];
  }

  /** Changes where it should listen. */
  move(config: RouteConfig): void {
    this.config = config;
    this.#grace.refresh();
  }

  /** Sends new connections elsewhere. */
  async switchTo(config: RouteConfig): Promise<void> {
    [this.config, this.switchedAt] = [config, performance.now()];
    await this.#followTerminator();
  }

  async #followTerminator(): Promise<void> {
    const { via } = this.config;
    if (via === this.#handoff?.via) return;
    this.#handoff?.close();
    this.#handoff = via === undefined ? undefined : new Handoff(via);
    await this.#handoff?.open();
  }

  /** Whether it listens exactly where the config says. */
  get isInPlace(): boolean {
    return this.listeners.fits(this.#bindings);
  }

  /** Listens where the config says, and nowhere else. It throws if the route's own port cannot be bound. */
  async listen(): Promise<void> {
    await this.listeners.fit(() => this.#bindings);
    this.config.port ||= this.listeners.open[0]?.port ?? 0;
    const failure = this.listeners.failureAt(this.config);
    if (failure) throw new BatonError('PortTaken', `cannot listen on ${nameOf(this.config)}: ${failure}`);
  }

  #isWanted({ localAddress: address = '', localPort: port = 0 }: Socket): boolean {
    // A socket that has been reset has no address, and closes by itself.
    return !port || covers(this.#bindings, { address, port });
  }

  #closeStrays(): void {
    for (const connection of this.#connections) if (!this.#isWanted(connection.client)) connection.destroy();
  }

  #accept(client: Socket): void {
    const { backend, via } = this.config;
    const clients = this.#connections.size + (this.#handoff?.clients ?? 0);
    client.setNoDelay().setKeepAlive(true, 60_000);
    if (!backend || !this.#isWanted(client)) client.destroy();
    else if (clients >= this.mostConnections) this.#refuse(client);
    else if (!via) this.join(client.resume(), dial(backend), backend);
    else if (!this.#handoff?.give(client)) this.join(client.resume(), introduce(client, via), via);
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
    const handoff = this.#handoff;
    const connections: Record<string, number> = handoff?.clients ? { [handoff.via]: handoff.clients } : {};
    for (const { backend } of this.#connections) connections[backend] = (connections[backend] ?? 0) + 1;
    const { config, listeners } = this;
    return {
      ...config,
      failure: listeners.failureAt(config),
      also: config.also?.map((each) => ({ ...each, failure: listeners.failureAt(each) })),
      sockets: listeners.open.map(({ address, port }) => ({ address, port })),
      connections,
      refused: this.#refused,
    };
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
    this.#isClosed = true;
    clearTimeout(this.#grace);
    this.#handoff?.close();
    this.listeners.close();
    // This closes a socket that is being bound right now.
    void this.listeners.fit(() => []);
    this.disconnect();
  }
}
