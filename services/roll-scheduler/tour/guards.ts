// Why a replica may not be added, restarted or removed now.

import type { MemberChange } from './quorum.ts';
import { keepsQuorum } from './quorum.ts';
import type { Tour } from './state.ts';
import type { Seen, Survey } from './survey.ts';
import { hostNames, isLiving, isVacant, replicasOf, serves, troubleOf } from './survey.ts';
import type { Situation, Verdict } from './verdict.ts';
import { wait } from './verdict.ts';

/** A member that has just restarted, or an election, needs a moment. A dead host does not come back in that time. */
const patienceMs = 15_000;

const verbs = { remove: 'removing', restart: 'restarting', promote: 'adding' };

/** Holds a change back that would cost etcd its quorum. A store of the user's has no voters here. */
export function quorumGuard(tour: Survey, change: MemberChange): Verdict | undefined {
  const replicas = replicasOf(tour);
  const views = replicas.filter(isLiving).flatMap(({ report }) => report?.etcd ?? []);
  if (!tour.lineup || views.length === 0) return undefined;
  const living = hostNames(replicas.filter(isLiving));
  // A member may not have heard of the last change yet, so the rule must hold for what each of them knows.
  if (views.every(({ voters }) => keepsQuorum({ voters, living }, change))) return undefined;
  const down = replicas.filter((each) => !isLiving(each) && each.host !== change.host);
  const message =
    `${verbs[change.verb]} the member on host ${change.host} would leave etcd without a quorum` +
    (down.length > 0
      ? `, since ${down.map(troubleOf).join(', and ')}. Bring that host back, or take it out of \`hosts\` first`
      : ': it needs three hosts for that');
  return wait({ code: 'NoQuorum', message }, patienceMs);
}

export function removalGuard(tour: Tour, replica: Seen): Verdict | undefined {
  const { host } = replica;
  const others = replicasOf(tour, 'serving').filter((each) => each.host !== host);
  if (others.some(serves(replica) ? serves : isLiving)) return quorumGuard(tour, { verb: 'remove', host });
  const troubles = others.map((each) => `; ${troubleOf(each)}`).join('');
  const message = `the replica on host ${host} is the last that serves, so it is not removed${troubles}`;
  return wait({ code: 'NotAnswering', message }, patienceMs);
}

/** How long a replica may be silent, or without its store, before it counts as down. */
const graceMs = 10_000;

/** Waits for a replica that may only be in an election, or on a busy host. To count it as down would stop its server. */
export function graceGuard(down: Seen[], { stuckMs }: Situation): Verdict | undefined {
  const doubtful = down.find((each) => each.state === 'serving' && !isVacant(each));
  return doubtful && stuckMs < graceMs
    ? wait({ code: 'NotAnswering', message: troubleOf(doubtful) })
    : undefined;
}
