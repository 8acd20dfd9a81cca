// Adds and removes replicas, one at a time. Dead replicas go first, then the new ones come, and the living go last.

import { replicasIn } from '../../../../shared/contract/lineup.ts';
import { graceGuard, quorumGuard, removalGuard } from '../guards.ts';
import type { Errand, StageOf, Tour } from '../state.ts';
import { did } from '../state.ts';
import type { Seen } from '../survey.ts';
import {
  anchorOf,
  hostNames,
  isLiving,
  isVacant,
  noAnchor,
  preferring,
  replicasOf,
  serves,
  troubleOf,
} from '../survey.ts';
import type { Situation, Verdict } from '../verdict.ts';
import { over, tell, wait, work } from '../verdict.ts';

function expel(tour: Tour, replica: Seen, keepsFront: boolean, { cluster }: Situation): Verdict {
  const { host } = replica;
  const [anchor] = replicasOf(tour, 'serving').filter((each) => isLiving(each) && each.host !== host);
  if (!anchor) return wait(noAnchor(tour, cluster));
  return (
    removalGuard(tour, replica) ?? {
      ...work('leaving', `removing the replica on host ${host}`, [
        { verb: 'expel', host: anchor.host, about: host, keepsFront },
        ...tell(tour, host),
      ]),
      isDue: replica.state === 'leaving',
    }
  );
}

function remove(tour: Tour, replica: Seen, situation: Situation): Verdict {
  const { host, state, report } = replica;
  if (!report || did(tour, 'leave', host)) return expel(tour, replica, report !== undefined, situation);
  // A replica that is `leaving` cannot come back, so it goes even if it fails to hand over.
  const isDue = state === 'leaving';
  return (
    removalGuard(tour, replica) ?? {
      ...work('leaving', `host ${host} hands its clients and its leases to the others`, [
        { verb: 'leave', host, isOptional: isDue },
      ]),
      isDue,
    }
  );
}

function admit(tour: Tour, host: string, anchor: Seen): Verdict {
  const present = hostNames(replicasOf(tour).filter(isLiving));
  // A replica that has been alone may have no port for etcd's peers yet, or another address by now.
  const isAlone = replicasOf(tour).length === 1;
  return (
    quorumGuard(tour, { verb: 'promote', host }) ??
    work('joining', `host ${host} fetches the programs, and is admitted`, [
      { verb: 'describe', host: anchor.host },
      { verb: 'offer', host },
      ...(isAlone ? [{ verb: 'offer', host: anchor.host } as const] : []),
      { verb: 'reach', host, seats: present },
      ...present.map((each): Errand => ({ verb: 'reach', host: each, seats: [host] })),
      { verb: 'admit', host: anchor.host, about: host },
    ])
  );
}

const handKeys = (anchor: Seen, host: string): Errand[] => [
  { verb: 'pack', host: anchor.host, about: host },
  { verb: 'join', host },
];

function finishJoining(tour: Tour, replica: Seen, anchor: Seen): Verdict {
  const { host } = replica;
  if (!did(tour, 'join', host))
    return work('joining', `host ${host} takes the cluster's keys`, [
      // An admission that was cut short may have changed the lineup, and not etcd.
      ...(did(tour, 'admit', host) ? [] : [{ verb: 'admit', host: anchor.host, about: host } as const]),
      ...handKeys(anchor, host),
    ]);
  // With a vote, a host that has just died could take the quorum with it.
  if (!replica.report) return wait({ code: 'Unreachable', message: troubleOf(replica) });
  const needsVote = anchor.report?.etcd && !did(tour, 'promote', host);
  if (needsVote && !replica.report.runsEtcd)
    return wait({ code: 'NotAnswering', message: `the member of etcd on host ${host} is not running` });
  if (needsVote)
    return (
      quorumGuard(tour, { verb: 'promote', host }) ??
      work('joining', `the member of etcd on host ${host} catches up`, [
        { verb: 'promote', host: anchor.host, about: host },
      ])
    );
  return work('joining', `host ${host} starts its server`, [{ verb: 'serve', host }, ...tell(tour, host)]);
}

/** The hosts whose replicas have missed a change, and answer again. */
const returned = (tour: Tour): string[] =>
  hostNames(replicasOf(tour, 'behind').filter(({ report, host }) => report && !did(tour, 'serve', host)));

export function catchUp(tour: Tour, { host }: StageOf<'catchUp'>, { cluster }: Situation): Verdict {
  if (!host) return over(...returned(tour).map((each) => ({ kind: 'catchUp', host: each }) as const));
  if (!returned(tour).includes(host)) return over();
  const anchor = anchorOf(tour);
  if (!anchor) return wait(noAnchor(tour, cluster));
  return work('catchingUp', `the replica on host ${host} catches up with host ${anchor.host}`, [
    ...handKeys(anchor, host),
    { verb: 'serve', host },
    ...tell(tour, host),
  ]);
}

/** Removes what an interrupted change has left half added or half removed, except for the hosts that are `wanted`. */
function unfinished(tour: Tour, wanted: string[], situation: Situation): Verdict | undefined {
  const [leaving] = replicasOf(tour, 'leaving');
  if (leaving) return remove(tour, leaving, situation);
  const unwanted = replicasOf(tour, 'joining').find(({ host }) => !wanted.includes(host));
  return unwanted && expel(tour, unwanted, false, situation);
}

export const tidy = (tour: Tour, _: unknown, situation: Situation): Verdict =>
  unfinished(tour, [], situation) ?? over();

export function hosts(tour: Tour, { hosts: wanted }: StageOf<'hosts'>, situation: Situation): Verdict {
  const leftover = unfinished(tour, wanted, situation);
  if (leftover) return leftover;
  const settled = replicasOf(tour, 'serving', 'behind');
  const surplus = settled.filter(({ host }) => !wanted.includes(host));
  // A host that has lost its replica is removed, and then joins like any other.
  const dead = [...surplus.filter((each) => !isLiving(each)), ...settled.filter(isVacant)];
  const missing = wanted.filter((host) => !hostNames(settled).includes(host));
  if (surplus.length + dead.length + missing.length === 0) return over();

  const anchor = anchorOf(tour, wanted);
  if (!anchor) return wait(noAnchor(tour, situation.cluster));
  if (dead[0])
    return graceGuard(dead, situation) ?? expel(tour, dead[0], dead[0].report !== undefined, situation);
  const [joining] = replicasOf(tour, 'joining');
  if (joining) return finishJoining(tour, joining, anchor);
  if (missing[0]) return admit(tour, missing[0], anchor);

  // The controllers and etcd's leadership should move only once.
  const [next] = preferring(
    surplus,
    (each) => !serves(each),
    ({ report }) => !report?.leads,
    ({ report, host }) => report?.etcd?.leader !== host,
  );
  const isNeeded =
    next?.state === 'serving' && !settled.some((each) => serves(each) && wanted.includes(each.host));
  const heir = isNeeded && returned(tour).find((host) => wanted.includes(host));
  if (heir) return catchUp(tour, { kind: 'catchUp', host: heir }, situation);
  return next ? remove(tour, next, situation) : over();
}

/** Closes the fronts that are left on former hosts. */
export function release(tour: Tour, _: unknown, { cluster }: Situation): Verdict {
  const [former] = replicasIn(tour.lineup, 'former');
  if (!former) return over();
  const anchor = anchorOf(tour);
  if (!anchor) return wait(noAnchor(tour, cluster));
  return work('leaving', `closing the former front on host ${former.host}`, [
    { verb: 'expel', host: anchor.host, about: former.host },
    ...tell(tour, former.host),
  ]);
}
