import { type ConnectionOptions, checkServerIdentity, connect, type TLSSocket } from 'node:tls';
import { batonPaths, type PeerFront, type Server } from '../../../shared/host/terminator/protocol.ts';
import { Backend, checkBoundMs } from './backend.ts';
import { hopHeaders, hopName } from './hop.ts';
import { frontUser } from './introduction.ts';
import type { Credential, Keyring } from './keyring.ts';

const connectMs = 1000;
/** In the answer to a health check: how many milliseconds ago the server was last known to be ready. */
export const readyAgeHeader = 'baton-ready-age';

/** Another replica's front. It stands for that replica's server, which listens on loopback only. */
export class Peer extends Backend {
  readonly host: string;
  /** What its last health check said, and when its server was last known to be ready. */
  isHealthy = false;
  readyAt = Number.NEGATIVE_INFINITY;
  /** When the course stopped naming it. */
  leftAt: number | undefined;

  /** Its server is taken to have the settings of this replica's own. */
  constructor({ host, front }: PeerFront, own: Server, keys: Keyring) {
    super({ ...own, backend: front }, keys);
    this.host = host;
    this.checkup.noteDown();
  }

  override get title(): string {
    return `the front on host ${this.host}`;
  }

  /** A front holds requests itself while its server starts. */
  override get isKnownStarted(): boolean {
    return true;
  }

  /** Any answer to the health check is good, since a front without a server can still pass a request on. */
  protected override async check(): Promise<boolean> {
    const askedAt = performance.now();
    const { status, headers } = await this.askAsFront(batonPaths.health, checkBoundMs);
    // A front that does not accept this front's certificate gives no age.
    if (!headers[readyAgeHeader]) throw new Error(`${this.title} answered ${status}`);
    this.isHealthy = status === 200;
    this.readyAt = askedAt - Number(headers[readyAgeHeader]);
    return true;
  }

  protected override frontHeaders(): string[] {
    const identity = {
      user: { ...frontUser, uids: [], fingerprint: '' },
      validUntil: Number.MAX_SAFE_INTEGER,
    };
    return ['host', 'localhost', ...hopHeaders({ hops: 1, address: '127.0.0.1', identity })];
  }

  protected override connect(_: Credential, options: ConnectionOptions): TLSSocket {
    const [host, port] = this.server.backend.split(':');
    const socket = connect({
      ...options,
      host,
      port: Number(port),
      secureContext: this.keyring.keys?.forServers.proxy,
      servername: hopName,
      checkServerIdentity: (_name, certificate) => checkServerIdentity('kubernetes', certificate),
    });
    // After a stall of this process, timers run before the news that the connection was made.
    const giveUp = (): void =>
      void setImmediate(() => socket.connecting && socket.destroy(new Error('it cannot be reached')));
    setTimeout(giveUp, connectMs).unref();
    return socket.setNoDelay();
  }
}
