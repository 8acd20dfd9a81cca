import type { ClusterSpec } from '../../contract/cluster.ts';
import type { CallContext } from '../../contract/verbs.ts';
import type { MemberRecord, Programs } from '../../host/record.ts';
import type { Api } from '../../kube/api.ts';
import type { Unit } from '../../system/runner/runner.ts';
import type { Host } from '../host.ts';

import type { Slot } from './slot.ts';

export interface GateContext {
  slot: Slot;
  pid: number;
  logPath: string;
  /** When the gate began. */
  since: number;
  signal: AbortSignal;
  /** A client that is made once for `key`, and closed with the gate. */
  client(key: string, make: () => Api): Api;
}

export interface Gate {
  /** Undefined if the member looks ready; otherwise what was seen. A BatonError fails the gate at once. */
  probe(context: GateContext): Promise<string | undefined>;
  /** When the gate gives up: the cause, if a closer look than a probe's finds one. */
  explain?(context: GateContext): Promise<string | undefined>;
  /** How many looks in a row must pass. */
  passes?: number;
}

/**
 * Looks for a fault that a start can have by chance. It is called before the member starts, or as a start that a crash
 * cut short is taken up. What it returns is called after the gate, and names the fault if there is one.
 */
export type Audit = (isRunning: boolean, signal: AbortSignal) => Promise<() => Promise<string | undefined>>;

/** How to run one program of a cluster's stack. */
export interface Member extends Pick<MemberRecord, 'lease' | 'innerLeases' | 'link' | 'opaque'> {
  /** The name of its program. */
  name: string;
  role: MemberRecord['role'];
  /** The member has no slot, and lives through rolls. */
  shared?: boolean;
  /** For a member that keeps data: the name of its directory inside the cluster's. */
  data?: string;
  listens: boolean;
  /** The purposes of the ports that it binds. */
  ports: string[];
  /** Its ports are UDP ones that others have been told of, so they never move. */
  udp?: boolean;
  /** The purposes of other members' ports that it is told at its start. */
  dials?: string[];
  /** A file of the slot's that it reads just before it asks for its lease. See `Cue`. */
  cueFile?: string;
  /** Writes the files that it needs, and says how to run it. */
  prepare(slot: Slot, signal: AbortSignal): Promise<Unit>;
  gate: Gate | undefined;
  /** The same program and flags, unable to lead. It is run while placing, to find a bad flag early. */
  trial?: Member;
  /** For a member without a slot: its programs, by name. `earlier` has those that the cluster ran before. */
  findPrograms?(host: Host, spec: ClusterSpec, context: CallContext, earlier: Programs): Promise<Programs>;
  /** For an opaque server: the version that it says it runs. */
  runningVersion?(slot: Slot, signal: AbortSignal): Promise<string>;
  /** For an add-on: what it takes from the spec. A roll that changes this restarts it. */
  settings?(spec: ClusterSpec): unknown;
  /** Called now and then while it serves. */
  upkeep?(slot: Slot, signal: AbortSignal): Promise<void>;
  /** Called before it is stopped while the cluster serves on. */
  withdraw?(slot: Slot): Promise<void>;
  /** Called when it has been taken out of the stack. */
  leave?(slot: Slot): Promise<void>;
}
