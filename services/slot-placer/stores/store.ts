import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import type { Host } from '../host.ts';
import type { Member, Site } from '../members/member.ts';

/** Where a cluster's objects live. Servers speak etcd's protocol to it, over mutual TLS. */
export interface Store {
  /** The address and port that a slot's server is routed to. */
  backend(site: Site): string;
  members(spec: ClusterSpec): Member[];
  /** Refuses settings that cannot work on this host. */
  check(host: Host, spec: ClusterSpec): void;
  /** The programs of the members that it has in each slot. */
  findPrograms(host: Host, context: CallContext): Promise<Record<string, string>>;
  /** Refuses a roll to `spec` for which the store has no room. */
  checkRoom?(serving: Site, spec: ClusterSpec): Promise<void>;
  /** Writes a consistent copy of the data into `dir`, and returns the files' names. */
  dump(site: Site, dir: string, context: CallContext): Promise<string[]>;
}
