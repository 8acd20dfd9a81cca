import { once } from 'node:events';
import { type IncomingHttpHeaders, performServerHandshake, type ServerHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import { createServer as createTlsServer, type SecureContextOptions, type TLSSocket } from 'node:tls';
import { type Binding, covers } from '../../../shared/host/relay/binding.ts';
import { noMemoryLimit } from '../../../shared/system/http2.ts';
import { becomes, sleep } from '../../../shared/system/time.ts';
import type { Origin } from './arrivals.ts';
import { Arrivals } from './arrivals.ts';
import { type Call, type Caller, overHttp2, refuse, retryAfter } from './call.ts';
import { Client } from './client.ts';
import { callerBehind, hopName } from './hop.ts';
import { Http1 } from './http1.ts';
import { type Identity, identify, isWithdrawn } from './identity.ts';
import type { Keyring } from './keyring.ts';
import { bodyWindowBytes, type Limits } from './limits.ts';

/** Time for a connection that the relay has sent here to arrive. */
const lateComersMs = 1000;

/** Ends TLS for the relay's connections, and turns both kinds of HTTP into calls. */
export class Listener {
  readonly left: Promise<void>;
  readonly #keys: Keyring;
  readonly #limits: Limits;
  readonly #serve: (call: Call) => void;
  readonly #clients = new Map<Socket, Client>();
  readonly #leaving = new AbortController();
  readonly #arrivals: Arrivals;
  readonly #tls;
  readonly #http1: Http1;
  #keysInUse: SecureContextOptions | undefined;

  constructor(keys: Keyring, limits: Limits, serve: (call: Call) => void) {
    this.#keys = keys;
    this.#limits = limits;
    this.#serve = serve;
    this.#arrivals = new Arrivals(limits.firstRequestMs, (socket, origin) => this.#accept(socket, origin));
    this.#tls = createTlsServer(
      {
        ALPNProtocols: ['h2', 'http/1.1'],
        requestCert: true,
        rejectUnauthorized: false,
        SNICallback: (name, use) => use(null, name === hopName ? undefined : keys.keys?.forName(name)),
      },
      (socket) => this.#secured(socket),
    );
    this.#http1 = new Http1(limits.headerBytes, (client, call) => this.#take(client, call));
    this.left = once(this.#leaving.signal, 'abort').then(async () => {
      await sleep(lateComersMs);
      await becomes(() => this.#clients.size === 0, Number.POSITIVE_INFINITY);
      this.#arrivals.close();
    });
  }

  listen(path: string): Promise<void> {
    return this.#arrivals.listen(path);
  }

  leave(): void {
    this.#leaving.abort();
    this.dismissAll();
  }

  /** Has each client connect anew, without failing a request. */
  dismissAll(): void {
    for (const client of this.#clients.values()) client.dismiss();
  }

  /** As `dismissAll`, for the clients of an address that the front has given up. Those that stay are cut off later. */
  dismissOutside(bindings: Binding[]): void {
    for (const client of this.#clients.values()) client.setStray(!covers(bindings, client.origin.reached));
  }

  /** Who the clients are that have shown a certificate. */
  identities(): Identity[] {
    return [...this.#clients.values()].flatMap(({ caller }) => caller?.identity ?? []);
  }

  /** Ends what is open under a certificate that no longer counts. Its next requests are those of a bad certificate. */
  review(clients: Iterable<Client> = this.#clients.values()): void {
    const { keys, revoked } = this.#keys;
    const withdraws = (caller: Caller | undefined): boolean => {
      if (!keys || !caller?.identity || !isWithdrawn(caller.identity, keys.cas, revoked)) return false;
      caller.identity = {};
      return true;
    };
    for (const client of clients) {
      if (withdraws(client.caller)) client.abortCalls();
      else if (client.isHop) for (const call of client.calls) if (withdraws(call.caller)) call.abort();
    }
  }

  #accept(socket: Socket, origin: Origin): void {
    const wanted = this.#keys.keys?.forClients;
    if (!wanted) return void socket.destroy();
    if (wanted !== this.#keysInUse) this.#tls.setSecureContext(wanted);
    this.#keysInUse = wanted;
    this.#clients.set(socket, new Client(socket, origin, this.#limits));
    socket.once('close', () => this.#clients.delete(socket));
    this.#tls.emit('connection', socket);
  }

  #secured(socket: TLSSocket): void {
    // Node has no public way from a TLS socket to the one beneath.
    const client = this.#clients.get((socket as TLSSocket & { _parent: Socket })._parent);
    socket.on('error', () => socket.destroy());
    const cas = this.#keys.keys?.cas;
    if (!client || !cas) return void socket.destroy();
    socket.disableRenegotiation();
    client.caller = {
      address: client.origin.address,
      identity: identify(socket, cas),
      dismiss: () => client.dismiss(),
    };
    client.isHop = socket.servername === hopName;
    this.review([client]);
    client.dismissed ||= this.#leaving.signal.aborted;
    client.close = () => socket.destroySoon();
    if (socket.alpnProtocol === 'h2') this.#speakHttp2(socket, client, client.caller);
    else this.#http1.speak(socket, client);
  }

  #speakHttp2(socket: TLSSocket, client: Client, caller: Caller): void {
    const { requestsPerConnection, headerBytes } = this.#limits;
    const session = performServerHandshake(socket, {
      settings: {
        maxConcurrentStreams: requestsPerConnection,
        maxHeaderListSize: headerBytes,
        initialWindowSize: bodyWindowBytes,
      },
      // Groups to impersonate come one to a header.
      maxHeaderListPairs: 2000,
      ...noMemoryLimit,
    });
    // By default, all uploads together would get 64 KiB for each round trip.
    session.setLocalWindowSize(requestsPerConnection * bodyWindowBytes);
    client.close = () => session.close();
    client.onDismissal = client.close;
    session.on('error', () => {});
    session.on(
      'stream',
      (stream: ServerHttp2Stream, named: IncomingHttpHeaders, _: number, raw?: string[]) => {
        this.#take(client, overHttp2(caller, stream, named, raw ?? []));
        if (client.dismissed) client.close();
      },
    );
  }

  #take(client: Client, call: Call): void {
    if (!client.admit(call)) return void call.abort();
    if (client.isHop) {
      const caller = callerBehind(call, this.#keys);
      if (!caller) {
        client.dismiss();
        return void refuse(
          call,
          503,
          'this front does not know the front that has passed the request on',
          retryAfter,
        );
      }
      call.caller = caller;
    }
    // Waits one turn, so that a request which the client resets at once never reaches the server.
    setImmediate(() => call.isOver() || this.#serve(call));
  }
}
