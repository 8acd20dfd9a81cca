import { randomUUID } from 'node:crypto';

import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  connect,
  Events,
  type JetStreamClient,
  type JetStreamManager,
  type Msg,
  type NatsConnection,
  NatsError,
} from 'nats';
import { BatonError, messageOf } from '../system/errors.ts';
import { connectionError, explainDenial } from './failures.ts';
import { type BusAddress, connectionOptions } from './options.ts';

export type Reply = { answered: true; data: unknown } | { answered: false; why: 'nobody' | 'silence' };

/** For TLS and the login together, also when either side's host is busy. */
const handshakeMs = 10_000;

/** A NATS connection that carries JSON. */
export class Bus {
  /** For the other files of this folder only. */
  readonly nats: NatsConnection;
  /** When the present session began, by `performance.now`. */
  connectedAt = performance.now();
  /** What `close` must call, since the library does not end its iterators then. */
  readonly atClose = new Set<() => void>();
  readonly address: BusAddress;
  #denial: NatsError | undefined;
  #connected = true;
  #lose = (): void => {};
  /** Resolves when the connection first drops, or is closed. */
  readonly lost = new Promise<void>((resolve) => {
    this.#lose = resolve;
  });
  #session = new AbortController();

  private constructor(nats: NatsConnection, address: BusAddress) {
    this.nats = nats;
    this.address = address;

    void this.#followStatus();
  }

  /** Fails at once if nothing listens. Once connected, it reconnects for ever. */
  static async connect(address: BusAddress, name: string): Promise<Bus> {
    const options = connectionOptions(address);
    try {
      const patience = {
        timeout: handshakeMs,
        maxReconnectAttempts: -1,
        reconnectTimeWait: 250,
        pingInterval: 10_000,
        ignoreAuthErrorAbort: true,
      };
      return new Bus(await connect({ ...options, ...patience, name, noAsyncTraces: true }), address);
    } catch (error) {
      throw connectionError(address, error);
    }
  }

  jetStream(): JetStreamClient {
    return this.nats.jetstream({ domain: this.address.domain });
  }

  manager(): Promise<JetStreamManager> {
    return this.nats.jetstreamManager({ domain: this.address.domain, checkAPI: false });
  }

  get connected(): boolean {
    return this.#connected;
  }

  /** Aborts at the next reconnection, after which the server may know nothing of our consumers. */
  get session(): AbortSignal {
    return this.#session.signal;
  }

  async #followStatus(): Promise<void> {
    for await (const { type } of this.nats.status()) {
      if (type === Events.Disconnect) {
        this.#connected = false;
        this.#lose();
      }
      if (type !== Events.Reconnect) continue;
      this.#connected = true;
      this.connectedAt = performance.now();
      const ended = this.#session;
      this.#session = new AbortController();
      ended.abort();
    }
  }

  /** With `replies`, the answer comes under that subject and not to the inbox. */
  async request(subject: string, data: unknown, timeoutMs: number, replies?: string): Promise<Reply> {
    try {
      const own = replies && { noMux: true, reply: `${replies}.${randomUUID()}` };
      const message = await this.nats.request(subject, JSON.stringify(data), { timeout: timeoutMs, ...own });
      return { answered: true, data: message.json() };
    } catch (error) {
      if (!(error instanceof NatsError)) throw error;
      if (error.code === '503') return { answered: false, why: 'nobody' };
      if (error.code === 'TIMEOUT' || error.code === 'DISCONNECT') return { answered: false, why: 'silence' };
      throw explainDenial(error);
    }
  }

  /** Passes on each message until the returned function is called. With a queue, each goes to one of its subscribers. */
  listen(subject: string, queue: string | undefined, hear: (message: Msg) => void): () => void {
    const subscription = this.nats.subscribe(subject, {
      queue,
      callback: (error, message) => {
        if (error?.isPermissionError()) this.#denial ??= error;
        if (!error) hear(message);
      },
    });
    return () => subscription.unsubscribe();
  }

  /** Throws if the server has refused a subscription, which it does without closing the connection. */
  async confirmSubscriptions(): Promise<void> {
    // If the connection drops now, the subscriptions are made again with the next.
    await this.nats.flush().catch(() => {});
    await nextTurn();
    if (this.#denial) throw new BatonError('BadConfig', messageOf(explainDenial(this.#denial)));
  }

  /** Answers the requests under a prefix, which may have one wildcard. `answer` must not reject. */
  respond(prefix: string, answer: (subject: string, text: string) => Promise<unknown>): void {
    const under = new RegExp(`^${prefix.replaceAll('.', '\\.').replace('*', '[^.]+')}\\.`);
    this.listen(`${prefix}.>`, prefix, (message) => {
      // An answer must not become a report or a command, and a stream's consumer can deliver here under another subject.
      if (/^(\$|baton\.(?!reply\.))/.test(message.reply ?? '') || !under.test(message.subject)) return;
      answer(message.subject, message.string())
        .then((reply) => message.respond(JSON.stringify(reply)))
        // The connection has closed. The caller asks again.
        .catch(() => {});
    });
  }

  close(): Promise<void> {
    for (const stop of this.atClose) stop();
    this.#lose();
    return this.nats.close();
  }
}
