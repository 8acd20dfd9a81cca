import { readFileSync } from 'node:fs';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { Slot } from '../../../shared/contract/fields.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { BatonError } from '../../../shared/errors.ts';
import {
  type ClusterRecord,
  type MemberRecord,
  type Program,
  type Programs,
  type Recipe,
  slotOf,
} from '../../../shared/host/record.ts';
import { accessFiles, slotApi } from '../../../shared/kube/access.ts';
import { Api } from '../../../shared/kube/api.ts';
import type { Unit } from '../../../shared/runner/runner.ts';
import { loopback } from '../../../shared/system/ports.ts';
import type { Cluster } from '../cluster.ts';
import type { Host } from '../host.ts';

/** One slot of one cluster, as its members see it. */
export class Site {
  readonly cluster: Cluster;
  readonly slot: Slot;

  constructor(cluster: Cluster, slot: Slot = cluster.record.activeSlot) {
    this.cluster = cluster;
    this.slot = slot;
  }

  get host(): Host {
    return this.cluster.host;
  }

  get record(): ClusterRecord {
    return this.cluster.record;
  }

  get recipe(): Recipe {
    return slotOf(this.record, this.slot);
  }

  get spec(): ClusterSpec {
    return slotOf(this.record, this.slot).spec;
  }

  program(name: string): Program {
    const program = slotOf(this.record, this.slot).programs[name] ?? this.record.shared.programs[name];
    if (!program)
      throw new BatonError('ProgramUnavailable', `the record of ${this.record.name} names no ${name}`);
    return program;
  }

  port(purpose: string): number {
    const port = slotOf(this.record, this.slot).ports[purpose] ?? this.record.shared.ports[purpose];
    if (!port) throw new BatonError('BadSpec', `${this.record.name} holds no port for ${purpose}`);
    return port;
  }

  /** A file in the slot's own directory. */
  file(name: string): string {
    return this.host.layout.slot(this.record.name, this.slot, name);
  }

  /** A file of the members without a slot. */
  sharedFile(...segments: string[]): string {
    return this.host.layout.slot(this.record.name, undefined, ...segments);
  }

  pki(name: string): string {
    return this.host.layout.pki(this.record.name, name);
  }

  readPki(name: string): string {
    return readFileSync(this.pki(name), 'utf8');
  }

  /** The admin's client for this slot's server. */
  api(): Api {
    return slotApi(this.host.layout, this.record, this.slot);
  }

  /** A client for another of its ports. `ca` and `identity` are files in `pki/`. */
  apiAt(purpose: string, ca: string = accessFiles.ca, identity?: string): Api {
    return new Api({
      host: loopback,
      port: this.port(purpose),
      ca: this.readPki(ca),
      identity: identity && this.readPki(identity),
    });
  }

  /** The slot that a member is recorded under. */
  placeOf(member: Member): Slot | undefined {
    return member.shared ? undefined : this.slot;
  }

  logOf(member: Member): string {
    return this.host.layout.memberLog(this.record.name, this.placeOf(member), member.name);
  }
}

export interface GateContext {
  site: Site;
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

/** How to run one program of a cluster's stack. */
export interface Member extends Pick<MemberRecord, 'lease' | 'innerLeases' | 'link' | 'opaque'> {
  /** The name of its program. */
  name: string;
  role: MemberRecord['role'];
  /** It has no slot, and lives through rolls. */
  shared?: boolean;
  /** For one that keeps data: its directory, in the cluster's. */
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
  prepare(site: Site, signal: AbortSignal): Promise<Unit>;
  gate: Gate | undefined;
  /** The same program and flags, unable to lead. It is run while placing, to find a bad flag early. */
  trial?: Member;
  /** For a member without a slot: its programs, by name. `earlier` has those that the cluster ran before. */
  findPrograms?(host: Host, spec: ClusterSpec, context: CallContext, earlier: Programs): Promise<Programs>;
  /** For an opaque server: the version that it says it runs. */
  runningVersion?(site: Site, signal: AbortSignal): Promise<string>;
  /** For an add-on: what it takes from the spec. A roll that changes this restarts it. */
  settings?(spec: ClusterSpec): unknown;
  /** Called now and then while it serves. */
  upkeep?(site: Site, signal: AbortSignal): Promise<void>;
  /** Called when it has been taken out of the stack. */
  leave?(site: Site): Promise<void>;
}
