import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import type { Host } from '../host.ts';
import type { Member, Site } from '../members/member.ts';

type Paths = Record<string, string>;

/** Where a cluster's objects live. Servers speak etcd's protocol to it, over mutual TLS. */
export interface Store {
  /** The purpose of the port that a slot's server is routed to. */
  portPurpose: string;
  members(spec: ClusterSpec): Member[];
  /** Refuses settings that cannot work on this host. */
  check(host: Host, spec: ClusterSpec): void;
  /** The programs for a new cluster: those that live through rolls, and those that each slot has. */
  findPrograms(host: Host, spec: ClusterSpec, context: CallContext): Promise<{ shared: Paths; slot: Paths }>;
  /** Writes a consistent copy of the data into `dir`, and returns the files' names. */
  dump(site: Site, dir: string, context: CallContext): Promise<string[]>;
}
