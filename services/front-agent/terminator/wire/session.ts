import { type ClientHttp2Session, connect, constants, type OutgoingHttpHeaders } from 'node:http2';
import type { TLSSocket } from 'node:tls';
import { Answer, addHeader, type Headers } from './answer.ts';
import type { Exchange, Question } from './exchange.ts';

/** Long enough for a client to open its next watch, and well before the server's own 90 s. */
const idleMs = 10_000;
/** Another replica's front closes a connection at 1,000 resets. */
const mostResets = 500;

function headersOf({ method, path, headers }: Question): OutgoingHttpHeaders {
  const named: Record<string, string | string[]> = Object.create(null);
  for (let at = 0; at < headers.length; at += 2) {
    const [name = '', value = ''] = headers.slice(at, at + 2);
    const before = named[name];
    named[name === 'host' ? ':authority' : name] = before === undefined ? value : [before, value].flat();
  }
  return Object.assign(named, { ':method': method, ':path': path });
}

function passable(raw: string[]): Headers {
  const headers: Headers = {};
  for (let at = 0; at < raw.length; at += 2) {
    const [name = '', value = ''] = raw.slice(at, at + 2);
    if (name !== ':status') addHeader(headers, name, value);
  }
  return headers;
}

/** A connection to a server that speaks HTTP/2. It carries questions that have no body. */
export class Session {
  readonly http2: ClientHttp2Session;
  readonly #idle = setTimeout(() => this.#open === 0 && this.#drop(), idleMs).unref();
  readonly #socket: TLSSocket;
  #open = 0;
  #resets = 0;
  #isRetired = false;

  constructor(socket: TLSSocket) {
    this.#socket = socket;
    this.http2 = connect('https://localhost', {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: 256 * 1024 },
      maxSendHeaderBlockLength: 1024 * 1024,
      maxHeaderListPairs: 2000,
    })
      .on('error', () => {})
      .once('close', () => clearTimeout(this.#idle));
    // Only a stream's own window may hold the server back, so that a client which does not read stalls no other watch.
    this.http2.setLocalWindowSize(2 ** 30);
  }

  get hasRoom(): boolean {
    const { closed, destroyed } = this.http2;
    if (closed || destroyed || this.#isRetired || this.#resets >= mostResets) return false;
    return this.#open < (this.http2.remoteSettings.maxConcurrentStreams ?? 0);
  }

  /** It takes no more questions, and closes after the last answer. */
  retire(): void {
    this.#isRetired = true;
    if (this.#open === 0) this.#drop();
  }

  /** A graceful close would wait for a server that may be frozen. */
  #drop(): void {
    this.http2.destroy();
    this.#socket.destroy();
  }

  /** `again` is called if the server says that it has not taken the question. It throws if HTTP/2 cannot carry it. */
  carry(exchange: Exchange, again: (exchange: Exchange) => void): void {
    const stream = this.http2.request(headersOf(exchange.question), { endStream: true });
    // A server that takes not even the first question of a connection would be asked for ever.
    const isFirst = stream.id === 1;
    this.#open++;
    exchange.wasSent = true;
    exchange.onHangUp = (): void => {
      this.#resets++;
      stream.close(constants.NGHTTP2_CANCEL);
      stream.destroy();
    };
    stream
      .on('error', () => {})
      .once('response', (named, _: number, raw: string[] = []) => {
        const answer = new Answer(named[':status'] ?? 0, passable(raw), stream);
        stream.on('data', (chunk: Buffer) => answer.add(chunk));
        // Node also ends a stream whose connection has broken.
        stream.prependListener('end', () => stream.destroyed || stream.rstCode || exchange.finish());
        exchange.begin(answer);
      })
      .once('close', () => {
        if (--this.#open === 0 && this.#isRetired) this.#drop();
        else if (!this.http2.destroyed) this.#idle.refresh();
        if (exchange.isOver) return;
        const isRefused = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM && !exchange.isAnswered;
        if (!isRefused || isFirst) return exchange.fail('the server hung up');
        [exchange.wasSent, exchange.onHangUp] = [false, undefined];
        this.retire();
        again(exchange);
      });
  }
}
