import { connect, createInbox, Events, type NatsConnection, NatsError } from 'nats';
import { BatonError, messageOf } from '../errors.ts';
import { redact } from '../redact.ts';

export interface BusAddress {
  url: string;
  user?: string;
  password?: string;
}

export type Reply = { answered: true; data: unknown } | { answered: false; why: 'nobody' | 'silence' };

/** A NATS connection that carries JSON. */
export class Bus {
  /** For the other files of this folder only. */
  readonly nats: NatsConnection;
  #connected = true;
  #session = new AbortController();

  private constructor(nats: NatsConnection) {
    this.nats = nats;
    void this.#followStatus();
  }

  /** Fails at once if NATS is not there. Once connected, it reconnects for ever. */
  static async connect({ url, user, password }: BusAddress, name: string): Promise<Bus> {
    try {
      return new Bus(
        await connect({
          servers: url.split(','),
          user,
          pass: password,
          name,
          timeout: 1500,
          maxReconnectAttempts: -1,
          reconnectTimeWait: 250,
          pingInterval: 10_000,
          ignoreAuthErrorAbort: true,
          noAsyncTraces: true,
        }),
      );
    } catch (error) {
      if (error instanceof NatsError && error.isAuthError()) {
        throw new BatonError(
          'BadConfig',
          `NATS at ${redact(url)} refused the login: check NATS_USER and NATS_PASSWORD`,
        );
      }
      throw new BatonError(
        'NotRunning',
        `NATS does not answer at ${redact(url)} (${redact(messageOf(error))}): run \`baton up\``,
      );
    }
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
      if (type === Events.Disconnect) this.#connected = false;
      if (type !== Events.Reconnect) continue;
      this.#connected = true;
      const ended = this.#session;
      this.#session = new AbortController();
      ended.abort();
    }
  }

  async request(subject: string, data: unknown, timeoutMs: number): Promise<Reply> {
    try {
      const message = await this.nats.request(subject, JSON.stringify(data), { timeout: timeoutMs });
      return { answered: true, data: message.json() };
    } catch (error) {
      if (!(error instanceof NatsError)) throw error;
      if (error.code === '503') return { answered: false, why: 'nobody' };
      if (error.code === 'TIMEOUT' || error.code === 'DISCONNECT') return { answered: false, why: 'silence' };
      throw error;
    }
  }

  /** Every answer to one request that comes within the window. */
  async gather(subject: string, windowMs: number): Promise<unknown[]> {
    const inbox = createInbox();
    const answers: unknown[] = [];
    const subscription = this.nats.subscribe(inbox, {
      callback: (error, message) => {
        if (!error && message.data.length > 0) answers.push(message.json());
      },
    });
    this.nats.publish(subject, '', { reply: inbox });
    await new Promise((resolve) => setTimeout(resolve, windowMs));
    subscription.unsubscribe();
    return answers;
  }

  /** Answers requests. With a queue, each goes to one of the subscribers. `answer` must not reject. */
  respond(
    subject: string,
    queue: string | undefined,
    answer: (subject: string, text: string) => Promise<unknown>,
  ): void {
    this.nats.subscribe(subject, {
      queue,
      callback: (error, message) => {
        if (error) return;
        answer(message.subject, message.string())
          .then((reply) => message.respond(JSON.stringify(reply)))
          // The connection has closed. The caller asks again.
          .catch(() => {});
      },
    });
  }

  close(): Promise<void> {
    return this.nats.close();
  }
}
