// Holds a server's calls while its store is changed, and then sends them to the store that the record names.
import { once } from 'node:events';
import {
  type ClientHttp2Session,
  connect,
  type IncomingHttpHeaders,
  type ServerHttp2Stream,
} from 'node:http2';
import type { SecureContextOptions } from 'node:tls';
import { callsOn } from '../../../shared/control-plane/stores/grpc.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import { unframed } from '../../../shared/kube/grpc.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { isAlive, type ProcessId } from '../../../shared/system/procfs.ts';
import { Serial } from '../../../shared/system/serial.ts';
import { becomes, sleep, within } from '../../../shared/system/time.ts';
import { grant, withRealLeases } from './leases.ts';
import { answer, breakOff, isOver, type Passage, pass, settings, windowBytes } from './passage.ts';

export interface Course {
  url: string;
  change: ClusterRecord['storeChange'];
}

const retryMs = 50;
/** How long the other calls wait for the watches to resume. */
const resumeBoundMs = 1500;

/** Reading a stream in any of Node's shorter ways would destroy it, and it must still carry the answer. */
async function requestIn(stream: ServerHttp2Stream): Promise<Buffer> {
  const chunks: Buffer[] = [];
  await once(
    stream.on('data', (chunk: Buffer) => chunks.push(chunk)),
    'end',
  );
  return unframed(Buffer.concat(chunks));
}

/**
 * A hold lasts until its holder ends it or dies. It has no timer, since a holder that was only paused could still
 * commit a copy that lacks the writes since. A holder that is dead cannot change the record.
 */
export class Bridge {
  readonly #readCourse: () => Course;
  readonly #tls: SecureContextOptions;
  readonly #orders = new Serial();
  #holder: ProcessId | undefined;
  /** Which calls may go to the store. */
  #admits: 'all' | 'watches' | 'none' = 'all';
  readonly #waiting = new Set<() => void>();
  readonly #calls = new Set<Promise<unknown>>();
  readonly #watches = new Map<ServerHttp2Stream, Promise<unknown>>();
  #store: Promise<ClientHttp2Session> | undefined;

  constructor(readCourse: () => Course, tls: SecureContextOptions) {
    this.#readCourse = readCourse;
    this.#tls = tls;
    // This process may have been started again in the middle of a hold.
    this.#hold();
    setInterval(() => this.#releaseIfAbandoned(), 2 * retryMs).unref();
  }

  take(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): void {
    stream.on('error', () => {});
    this.#serve(stream, headers).catch((error) => breakOff(stream, messageOf(error)));
  }

  async #serve(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> {
    const method = headers[':path']?.replace('/etcdserverpb.', '');
    switch (method) {
      case 'Bridge/Life':
        return answer(stream);
      case 'Bridge/Hold':
        await this.#orders.run('', async () => this.#hold());
        await becomes(() => this.#calls.size === 0 || isOver(stream), Number.POSITIVE_INFINITY);
        return this.#holder ? answer(stream) : breakOff(stream, 'the record names no holder');
      case 'Bridge/Release':
        await this.#orders.run('', () => this.#release());
        return answer(stream);
      case 'Lease/LeaseGrant':
        return answer(stream, grant(await requestIn(stream)));
      case 'KV/Compact':
        if (this.#readCourse().change) return breakOff(stream, 'the history is being copied');
    }
    const request = method === 'KV/Txn' ? await requestIn(stream) : undefined;
    const isWatch = method === 'Watch/Watch';
    while (!(this.#admits === 'all' || (isWatch && this.#admits === 'watches')))
      await new Promise<void>((resolve) => this.#waiting.add(resolve));

    // The call is counted before anything is awaited, or a hold could miss it.
    const passage = this.#send(stream, headers, request);
    if (isWatch)
      this.#watches.set(
        stream,
        passage.then((each) => each?.begun).catch(() => {}),
      );
    else this.#calls.add(passage);
    try {
      await (await passage)?.ended;
    } finally {
      this.#watches.delete(stream);
      this.#calls.delete(passage);
    }
  }

  /** Waits for a store that is down, as etcd's client would. */
  async #send(
    stream: ServerHttp2Stream,
    headers: IncomingHttpHeaders,
    transaction: Buffer | undefined,
  ): Promise<Passage | undefined> {
    while (!isOver(stream)) {
      this.#store ??= this.#connect();
      const attempt = this.#store;
      const store = await attempt.catch(() => sleep(retryMs));
      if (store && !store.closed && !store.destroyed) {
        const request = transaction && (await withRealLeases(transaction, callsOn(store)));
        return isOver(stream) ? undefined : pass(stream, headers, store, request);
      }
      if (this.#store === attempt) this.#store = undefined;
    }
    return undefined;
  }

  async #connect(): Promise<ClientHttp2Session> {
    const session = connect(this.#readCourse().url, { ...this.#tls, ...settings }).on('error', () => {});
    await once(session, 'connect');
    session.setLocalWindowSize(windowBytes);
    return session;
  }

  /** Watches are cut, so that none can learn of a revision that the next store will use for something else. */
  #hold(): void {
    const holder = this.#readCourse().change?.heldBy;
    if (!holder) return;
    [this.#holder, this.#admits] = [holder, 'none'];
    for (const stream of this.#watches.keys()) stream.destroy(new Error('the store is being changed'));
  }

  /** Watches go first: as a watch begins, kine can skip a write that is under way. */
  async #release(): Promise<void> {
    if (!this.#holder) return;
    const former = this.#store;
    this.#store = undefined;
    void former?.then((session) => session.close()).catch(() => {});
    this.#holder = undefined;
    this.#admit('watches');
    await sleep(0);
    await within(Promise.all(this.#watches.values()), resumeBoundMs);
    this.#admit('all');
  }

  #admit(calls: 'all' | 'watches'): void {
    this.#admits = calls;
    for (const wake of this.#waiting) wake();
    this.#waiting.clear();
  }

  #releaseIfAbandoned(): void {
    if (!this.#holder) return;
    this.#orders
      .run('', async () => {
        if (this.#holder && !(isAlive(this.#holder) && this.#readCourse().change?.heldBy))
          await this.#release();
      })
      .catch((error) => console.error(`the bridge holds on: ${messageOf(error)}`));
  }
}
