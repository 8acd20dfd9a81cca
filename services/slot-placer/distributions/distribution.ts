import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import type { Host } from '../host.ts';
import type { Member, Site } from '../members/member.ts';

/** A kind of control plane: the members of a slot, with their ports and gates. */
export interface Distribution {
  /** The server, then its controllers. The server's port has the purpose `server`. */
  members(spec: ClusterSpec): Member[];
  /** Refuses settings that this host does not allow, or that cannot follow those now `serving`. */
  check(host: Host, spec: ClusterSpec, serving?: ClusterSpec): void;
  /** The paths of a version's programs, by name. */
  findPrograms(host: Host, version: string, context: CallContext): Promise<Record<string, string>>;
  /** The version whose behaviour the spec's server has. */
  actsAs(spec: ClusterSpec): string;
  /** Makes what a new cluster keeps for life, such as its CAs. It leaves alone what exists. */
  initialise(site: Site): Promise<void>;
}
