import type { Course } from '../../../shared/host/terminator/protocol.ts';
import { isAlive } from '../../../shared/system/procfs.ts';
import { within } from '../../../shared/system/time.ts';
import type { Backend } from './backend.ts';
import { roundMs } from './checkup.ts';
import type { Keyring, Keys } from './keyring.ts';
import { Peer } from './peer.ts';

/** While the other replicas' servers are silent too, etcd is probably electing a leader, and gets this long. */
const electionRounds = 10;
/** After this long, even the writes and streams on a silent peer are given up. */
const hopelessRounds = 20;
const passesToReturn = 2;
/** A peer that has left the course is remembered this long, so that reads still wait for its last writes. */
const lingerMs = 5000;

/** Chooses between the replica's own server and the other replicas' fronts. Without peers it asks nothing unbidden. */
export class Failover {
  own: Backend;
  /** Where new requests go, unless the front is stranded. */
  active: Backend;
  readonly #keyring: Keyring;
  readonly #changed: () => void;
  readonly #peers = new Map<string, Peer>();
  #isDiverted = false;
  #ownHasFailed = false;
  #keysInUse: Keys | undefined;
  #timer: NodeJS.Timeout | undefined;

  /** `changed` is called whenever the choice may be another, or a backend may have failed. */
  constructor(own: Backend, keyring: Keyring, changed: () => void) {
    this.own = own;
    this.active = own;
    this.#keyring = keyring;
    this.#changed = changed;
  }

  get peers(): Peer[] {
    return [...this.#peers.values()];
  }

  get hasPeers(): boolean {
    return this.#peers.size > 0;
  }

  get #listed(): Peer[] {
    return this.peers.filter(({ leftAt }) => leftAt === undefined);
  }

  /** Whether the own server is to get nothing. A diverted front that knows of no peer has nothing else to use. */
  get avoidsOwn(): boolean {
    return this.#isDiverted && this.#listed.length > 0;
  }

  /** Whether the front may not use its own server, and no peer answers. */
  get isStranded(): boolean {
    return this.avoidsOwn && (this.active === this.own || this.hasFailed(this.active));
  }

  hasFailed(backend: Backend): boolean {
    return backend instanceof Peer ? backend.checkup.hasFailed : backend === this.own && this.#ownHasFailed;
  }

  follow(own: Backend, { peers = [], divert = false }: Course): void {
    if (peers.length > 0 && (own !== this.own || !this.hasPeers)) {
      own.checkup.begin(!own.isKnownStarted);
      this.#ownHasFailed = false;
    }
    [this.own, this.#isDiverted] = [own, divert];
    for (const [front, peer] of this.#peers)
      peer.leftAt = peers.some((each) => each.front === front)
        ? undefined
        : (peer.leftAt ?? performance.now());
    for (const each of peers) {
      const peer = this.#peers.get(each.front) ?? new Peer(each, own.server, this.#keyring);
      peer.server = { ...own.server, backend: each.front };
      this.#peers.set(each.front, peer);
    }
    if (this.hasPeers) {
      this.#timer ??= setInterval(() => this.#round(), roundMs).unref();
      for (const backend of [own, ...this.peers]) void this.look(backend);
    }
    this.#choose();
  }

  /** Checks a backend now, and heeds the result. */
  async look(backend: Backend): Promise<void> {
    await backend.checkup.look();
    this.#choose();
  }

  noteDown(backend: Backend): void {
    if (!this.hasPeers) return;
    backend.checkup.noteDown();
    this.#choose();
  }

  /** A front that passes a request on has no server for it, so the request must not be sent back there. */
  noteHopFrom(host: string): void {
    const peer = this.peers.find((each) => each.host === host);
    if (!peer?.isHealthy) return;
    peer.isHealthy = false;
    this.#choose();
  }

  /** Why a load balancer should send its clients elsewhere, if it should. The first word tells it whether those that it has are served. */
  async problem(patienceMs: number): Promise<string | undefined> {
    const prefix = this.active instanceof Peer && !this.hasFailed(this.active) ? 'forwarding: ' : '';
    if (this.#isDiverted) return `${prefix}this replica is out of service`;
    const isReady = this.hasPeers ? !this.#ownHasFailed : await within(this.own.checkup.look(), patienceMs);
    return isReady ? undefined : `${prefix}${this.own.title} is not ready`;
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  #round(): void {
    const areKeysNew = this.#keysInUse !== this.#keyring.keys;
    this.#keysInUse = this.#keyring.keys;
    for (const [front, peer] of this.#peers) {
      const { passages, checkup, leftAt = Number.POSITIVE_INFINITY } = peer;
      // A write would fail on a connection that has an outdated certificate, or that a rebooted host has forgotten.
      if (areKeysNew || checkup.hasFailed) peer.reconnect();
      if (checkup.misses >= hopelessRounds) for (const passage of [...passages]) passage.abandon();
      if (passages.size > 0 || performance.now() - leftAt < lingerMs) continue;
      this.#peers.delete(front);
      peer.release();
    }
    if (!this.hasPeers) this.stop();
    else for (const { checkup } of [this.own, ...this.peers]) void checkup.round().then(() => this.#choose());
    this.#choose();
  }

  #judgeOwn(): boolean {
    const { hasFailed, isDown, misses, missingSince, passes } = this.own.checkup;
    if (this.#ownHasFailed) return passes < passesToReturn;
    if (!hasFailed) return false;
    const answering = this.#listed.filter(({ checkup }) => !checkup.hasFailed);
    const isShared =
      answering.length > 0 && answering.every(({ readyAt }) => readyAt < missingSince + roundMs);
    return isDown || !isShared || misses >= electionRounds;
  }

  #choose(): void {
    this.#ownHasFailed = this.hasPeers && this.#judgeOwn();
    const before = this.active;
    this.active = this.hasPeers ? this.#best() : this.own;
    if (this.active !== before && (this.active instanceof Peer || before instanceof Peer))
      console.error(`terminator: requests now go to ${this.active.title}`);
    this.#changed();
  }

  #best(): Backend {
    const { process } = this.own.server;
    if (!this.#isDiverted && !this.#ownHasFailed && process && isAlive(process)) return this.own;
    const answering = this.#listed.filter(({ checkup }) => !checkup.hasFailed);
    const healthy = answering.filter(({ isHealthy }) => isHealthy);
    const fit = healthy.length > 0 || !this.#isDiverted ? healthy : answering;
    // The front stays with one peer, since each change moves every watch.
    const peer = fit.find((each) => each === this.active) ?? fit[Math.floor(Math.random() * fit.length)];
    return (
      peer ??
      (this.avoidsOwn && this.active instanceof Peer && !this.active.released ? this.active : this.own)
    );
  }
}
