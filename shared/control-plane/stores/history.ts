// Reads all that a store has, in the order in which it was written. It uses etcd's protocol, which kine speaks too.
import type { ClientHttp2Session } from 'node:http2';
import { encode, fieldOf, fieldsIn, numberOf, withRawNumber } from '../../kube/protobuf.ts';
import { within } from '../../system/time.ts';
import { answersTo, type Call, callsOn } from './grpc.ts';
import { revisionKey, revisionOf } from './kine-revision.ts';

export interface Write {
  revision: number;
  key: string;
  /** A deletion has none. */
  value?: Buffer;
  createRevision: number;
  /** How long the key has to live, or 0 if it does not expire. */
  seconds: number;
}

/** All of Kubernetes's, k3s's and Baton's keys. What lies outside is the store's own note of its last compaction. */
const everything = { 1: '/', 2: '0' };
const batch = { writes: 500, bytes: 8 << 20 };
/** More reads at once would take a large share of kine's connections from the server. */
const readsAtOnce = 4;
/** No key may expire before the two stores have been compared. */
const leastSeconds = 30;
const firstWaitMs = 250;

const repeated = (message: Buffer, wanted: number): Buffer[] =>
  fieldsIn(message).flatMap(({ field, value }) => (field === wanted ? [value] : []));

/** The revision of each key's last write, as of `revision` or else of now. */
export async function revisionsIn(
  call: Call,
  signal: AbortSignal,
  revision?: number,
): Promise<Map<string, number>> {
  const answer = await call('KV/Range', encode({ ...everything, 4: revision, 8: 1 }), signal);
  return new Map(repeated(answer, 2).map((pair) => [String(fieldOf(pair, 1)), numberOf(pair, 3) ?? 0]));
}

export class History {
  /** The revision before which the store has only each key's last value. */
  compacted = 0;
  readonly #session: ClientHttp2Session;
  readonly #call: Call;
  readonly #leasesAreSeconds: boolean;
  readonly #secondsByLease = new Map<string, number>();
  #reached = 0;

  /** A lease of kine's is nothing but its time to live. */
  constructor(session: ClientHttp2Session, leasesAreSeconds: boolean) {
    this.#session = session;
    this.#call = callsOn(session);
    this.#leasesAreSeconds = leasesAreSeconds;
  }

  /** The revision that the last round has reached. */
  get reached(): number {
    return this.#reached;
  }

  /** Leaves all writes up to `revision` out of the rounds. */
  after(revision: number): this {
    this.#reached = revision;
    return this;
  }

  /** One round: gives `take`, in batches, all that was written since the last round and before this one began. */
  async catchUp(take: (writes: Write[]) => Promise<void>, signal: AbortSignal): Promise<void> {
    let [writes, bytes]: [Write[], number] = [[], 0];
    for await (const write of this.#upTo(await this.settledRevision(signal), signal)) {
      bytes += write.value?.length ?? 0;
      if (writes.push(write) < batch.writes && bytes < batch.bytes) continue;
      await take(writes);
      [writes, bytes] = [[], 0];
    }
    if (writes.length > 0) await take(writes);
  }

  /**
   * Writes a key, and waits to see it in a watch. kine numbers a write before it commits it, so until then its history
   * could still lack an earlier revision.
   */
  async settledRevision(signal: AbortSignal): Promise<number> {
    const answers = answersTo(this.#session, 'Watch/Watch', encode({ 1: revisionKey }), signal);
    await answers.next();
    let answer: Promise<IteratorResult<Buffer>> | undefined;
    // kine drops a write that loses to another kine's, and answers as if it had made it.
    for (let waitMs = firstWaitMs; ; waitMs *= 2) {
      const written = revisionOf(await this.#call('KV/Put', revisionKey, signal));
      for (answer ??= answers.next(); await within(answer, waitMs); answer = answers.next()) {
        const seen = numberOf(fieldOf(repeated((await answer).value, 11).at(-1), 2), 3) ?? 0;
        if (seen < written) continue;
        await answers.return(undefined);
        return seen;
      }
    }
  }

  async *#upTo(last: number, signal: AbortSignal): AsyncGenerator<Write> {
    const request = encode({ 1: encode({ ...everything, 3: this.#reached + 1 }) });
    let compacted = 0;
    for await (const answer of answersTo(this.#session, 'Watch/Watch', request, signal)) {
      for (const event of repeated(answer, 11)) {
        const write = await this.#writeOf(fieldOf(event, 2), numberOf(event, 1) === 1, signal);
        yield write;
        if (write.revision < last) continue;
        this.#reached = last;
        return;
      }
      compacted = numberOf(answer, 5) ?? 0;
      if (compacted || numberOf(answer, 4)) break;
    }
    if (!compacted || this.#reached > 0)
      throw new Error(
        compacted ? 'the store was compacted while it was copied' : 'the store has ended a watch',
      );
    yield* this.#valuesAt(compacted, signal);
    [this.compacted, this.#reached] = [compacted, compacted];
    yield* this.#upTo(last, signal);
  }

  /** Values are fetched key by key, so that they come in the order of their revisions without all being in memory. */
  async *#valuesAt(revision: number, signal: AbortSignal): AsyncGenerator<Write> {
    const keys = [...(await revisionsIn(this.#call, signal, revision))].sort(([, a], [, b]) => a - b);
    const read = async ([key]: [string, number]): Promise<Write> =>
      this.#writeOf(
        fieldOf(await this.#call('KV/Range', encode({ 1: key, 4: revision }), signal), 2),
        false,
        signal,
      );
    for (let at = 0; at < keys.length; at += readsAtOnce)
      yield* await Promise.all(keys.slice(at, at + readsAtOnce).map(read));
  }

  async #writeOf(pair: Buffer | undefined, isDeletion: boolean, signal: AbortSignal): Promise<Write> {
    if (!pair) throw new Error('the store has listed a key that it does not have');
    return {
      revision: numberOf(pair, 3) ?? 0,
      key: String(fieldOf(pair, 1)),
      value: isDeletion ? undefined : (fieldOf(pair, 5) ?? Buffer.alloc(0)),
      createRevision: numberOf(pair, 2) ?? 0,
      seconds:
        isDeletion || !numberOf(pair, 6) ? 0 : Math.max(leastSeconds, await this.#secondsOf(pair, signal)),
    };
  }

  async #secondsOf(pair: Buffer, signal: AbortSignal): Promise<number> {
    if (this.#leasesAreSeconds) return numberOf(pair, 6) ?? 0;
    const id = fieldsIn(pair).find(({ field }) => field === 6)?.value;
    const name = id?.toString('hex') ?? '';
    if (!this.#secondsByLease.has(name)) {
      const answer = await this.#call('Lease/LeaseTimeToLive', withRawNumber(encode({}), 1, id), signal);
      // A lease that has expired has -1 seconds left, and was granted none.
      this.#secondsByLease.set(name, Math.min(numberOf(answer, 3) ?? 0, numberOf(answer, 4) ?? 0));
    }
    return this.#secondsByLease.get(name) ?? 0;
  }
}
