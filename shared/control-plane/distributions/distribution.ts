import type { ClusterSpec } from '../../contract/cluster.ts';
import type { CallContext } from '../../contract/verbs.ts';
import type { SlotConfig } from '../../host/record.ts';
import type { Host } from '../host.ts';
import type { Member } from '../members/member.ts';
import type { Slot } from '../members/slot.ts';

/** A kind of control plane: the members of a slot, with their ports and gates. */
export interface Distribution {
  /** Its server exits at SIGTERM without finishing its requests. */
  stopsAbruptly?: boolean;
  /** The disk space that its server fills with programs in each slot. */
  unpackedBytes?: number;
  /** What the server needs beside its store, the server, and then its controllers. The server's port has the purpose `server`. */
  members(slotConfig: SlotConfig): Member[];
  /** Refuses settings that this host does not allow, or that cannot follow those now `serving`. */
  check(host: Host, slotConfig: SlotConfig, serving?: ClusterSpec): void;
  /** The paths of a version's programs, by name. */
  findPrograms(
    host: Host,
    slotConfig: SlotConfig,
    version: string,
    context: CallContext,
  ): Promise<Record<string, string>>;
  /** Makes what a new cluster keeps for life, such as its CAs. It leaves alone what exists. */
  initialise(slot: Slot): Promise<void>;
  /** Readies a slot's directory for a new life. A restart of its members does not come here. See `copySettings` for `kept`. */
  furnish(slot: Slot, kept?: string): Promise<void>;
  /** Gives the running server a certificate with one more name. Without this, the server must be restarted for that. */
  addName?(slot: Slot, name: string): Promise<unknown>;
  /** Called for a slot once its server is the only one. It can be repeated. */
  takeOver?(slot: Slot): Promise<void>;
}
