// The rule that keeps Baton's own etcd able to decide.
import { quorumOf } from '../../../shared/contract/lineup.ts';

export interface Votes {
  voters: string[];
  /** The hosts whose member has just answered within a quorum. */
  living: string[];
}

export interface MemberChange {
  verb: 'remove' | 'restart' | 'promote';
  host: string;
}

/** Whether the voters that live after a change are a quorum of the voters that there are after it. */
export function keepsQuorum({ voters, living }: Votes, { verb, host }: MemberChange): boolean {
  const others = voters.filter((voter) => voter !== host);
  const votersAfter = others.length + (verb === 'remove' ? 0 : 1);
  const livingAfter = others.filter((voter) => living.includes(voter)).length + (verb === 'promote' ? 1 : 0);
  return livingAfter >= quorumOf(votersAfter);
}
