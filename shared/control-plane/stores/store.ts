import type { ClusterSpec } from '../../contract/cluster.ts';
import type { CallContext } from '../../contract/verbs.ts';
import type { Programs } from '../../host/record.ts';
import type { Host } from '../host.ts';
import type { Audit, Member } from '../members/member.ts';
import type { Slot } from '../members/slot.ts';
import type { Contents, Entry } from './contents.ts';
import type { Ownership } from './ownership.ts';

/** Where a cluster's objects live. Servers speak etcd's protocol to it, over mutual TLS. */
export interface Store {
  /** The address and port that a slot's server is routed to. */
  backend(slot: Slot): string;
  members(spec: ClusterSpec): Member[];
  /** Refuses settings that cannot work on this host. */
  check(host: Host, spec: ClusterSpec): void;
  /** The programs of the members that it has in each slot. */
  findPrograms(host: Host, spec: ClusterSpec, context: CallContext): Promise<Record<string, string>>;
  /** For a store of the user's: a text that is the same for two specs only if they name the same data. */
  placeOf?(spec: ClusterSpec): string | undefined;
  /** Refuses a roll to `spec` for which the store has no room, and else says how much there is. */
  checkRoom?(serving: Slot, spec: ClusterSpec): Promise<string>;
  /** What tells whose data it holds, as a slot's server would see it. */
  read(slot: Slot): Promise<Contents>;
  /** Writes the cluster's mark, unless the mark has changed since it was `seen`. Returns whether it did. */
  mark(slot: Slot, mark: string, seen: Contents): Promise<boolean>;
  readKey(slot: Slot, key: string): Promise<Entry>;
  /** Compare-and-set, as `mark` is. */
  writeKey(slot: Slot, key: string, text: string, revision: number): Promise<boolean>;
  /** As `read`, with no member running, for a store of the user's that Baton can write to. */
  survey?(spec: ClusterSpec): Promise<Contents> | undefined;
  /** The programs that a backup and a restore need besides the members'. They are fetched if the host lacks them. */
  backupPrograms(host: Host, spec: ClusterSpec, context: CallContext): Promise<Programs>;
  /** Writes a consistent copy of the data into `dir`. */
  dump(slot: Slot, dir: string, context: CallContext): Promise<void>;
  /** The keys and values in the dump in `dir`, among other bytes. It throws if the dump is not whole. */
  readDump(slot: Slot, dir: string, context: CallContext): AsyncIterable<Uint8Array>;
  /** The name of its file in a backup. */
  dumpFile: string;
  /** About how large a dump can be, if that can be told. */
  bytes(slot: Slot): Promise<number | undefined>;
  /** Fetches what a load needs, and returns the load: it replaces all the data with the dump in `dir`, or nothing. */
  loader(
    host: Host,
    spec: ClusterSpec,
    context: CallContext,
  ): Promise<(slot: Slot, dir: string, signal: AbortSignal) => Promise<void>>;
  /** Looks after a slot's own store for as long as `isWanted`, which is while another control plane writes to the same data. */
  tendOverlap?(slot: Slot, isWanted: () => boolean): Promise<void>;
  /** For a server that starts while another control plane writes to the same data. */
  auditOf?(slot: Slot): Audit;
  /** For a store that outlives its host. */
  ownership?(spec: ClusterSpec): Ownership | undefined;
}
