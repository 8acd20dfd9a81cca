import type { Exchange } from './exchange.ts';
import { type Dialler, type Pool, stillStarting } from './pool.ts';
import { Session } from './session.ts';

/** A connection that is being made, and the exchanges that wait for it. */
interface Dial {
  waiting: Set<Exchange>;
  giveUp(): void;
}

/**
 * The HTTP/2 connections to one server, which carry watches. A connection for each watch would take both sides a
 * handshake and some 100 KB. Each client has connections of its own, so that what makes the server hang up, such as a
 * bad token or a flood of resets, touches no other client.
 */
export class Sessions {
  readonly #dialler: Dialler;
  /** For what HTTP/2 cannot carry, and for a server that has it turned off. */
  readonly #fallback: Pool;
  readonly #open = new Map<object, Set<Session>>();
  readonly #dials = new Map<object, Dial>();
  #isSpoken = true;
  #isClosed = false;

  constructor(dialler: Dialler, fallback: Pool) {
    this.#dialler = dialler;
    this.#fallback = fallback;
  }

  carry(exchange: Exchange, client: object): void {
    if (!this.#isSpoken || this.#isClosed) return void this.#fallBack(exchange);
    const session = [...(this.#open.get(client) ?? [])].find(({ hasRoom }) => hasRoom);
    if (!session) return void this.#wait(exchange, client);
    try {
      session.carry(exchange, (refused) => this.carry(refused, client));
    } catch {
      this.#fallBack(exchange);
    }
  }

  close(): void {
    this.#isClosed = true;
    for (const sessions of this.#open.values()) for (const session of sessions) session.retire();
  }

  #fallBack(exchange: Exchange): void {
    try {
      this.#fallback.carry(exchange);
    } catch (error) {
      exchange.fail(error);
    }
  }

  #wait(exchange: Exchange, client: object): void {
    const { waiting, giveUp } = this.#dials.get(client) ?? this.#dial(client);
    waiting.add(exchange);
    exchange.onHangUp = (): void => {
      if (waiting.delete(exchange) && waiting.size === 0) giveUp();
    };
  }

  #dial(client: object): Dial {
    const socket = this.#dialler.dial({ ALPNProtocols: ['h2', 'http/1.1'] });
    const waiting = new Set<Exchange>();
    const release = (): Exchange[] => {
      if (this.#dials.get(client)?.waiting === waiting) this.#dials.delete(client);
      const left = [...waiting];
      waiting.clear();
      return left;
    };
    const fail = (cause: unknown): void => release().forEach((each) => void each.fail(cause));
    const goOn = (session?: Session): void => {
      const left = release();
      const admitted = left.filter(({ question }) => this.#dialler.admits(question));
      for (const each of left) if (!admitted.includes(each)) each.fail(stillStarting);
      if (session && admitted.length > 0 && !this.#isClosed) this.#add(client, session);
      else session?.retire();
      for (const each of admitted) this.carry(each, client);
    };
    socket.on('error', fail).once('close', () => fail('the server hung up'));
    socket.once('secureConnect', () => {
      if (socket.alpnProtocol !== 'h2') {
        this.#isSpoken = false;
        goOn();
        return void socket.destroy();
      }
      // The server's settings say how many streams it takes.
      const session = new Session(socket);
      session.http2.once('remoteSettings', () => (session.hasRoom ? goOn(session) : socket.destroy()));
    });
    function giveUp(): void {
      release();
      socket.destroy();
    }
    this.#dials.set(client, { waiting, giveUp });
    return { waiting, giveUp };
  }

  #add(client: object, session: Session): void {
    const sessions = this.#open.get(client) ?? new Set();
    this.#open.set(client, sessions.add(session));
    session.http2.once('close', () => {
      sessions.delete(session);
      if (sessions.size === 0) this.#open.delete(client);
    });
  }
}
