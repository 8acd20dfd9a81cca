// What a file can change on every replica without a new slot.

import { quorumGuard } from '../guards.ts';
import type { StageOf, Tour } from '../state.ts';
import { did } from '../state.ts';
import { hasMixedStores, hostNames, preferring, replicasOf, serves, troubleOf } from '../survey.ts';
import type { Situation, Verdict } from '../verdict.ts';
import { over, wait, work } from '../verdict.ts';
import { markAbsentees } from './change.ts';

/** Restarts each member of Baton's own etcd in turn. On one host, a roll or an update does that. */
export function store(tour: Tour, { isChanged }: StageOf<'store'>): Verdict {
  const replicas = replicasOf(tour);
  const hasBegun = replicas.some(({ host }) => did(tour, 'renewStore', host));
  if (replicas.length < 2 || !(isChanged || hasBegun || hasMixedStores(tour))) return over();
  const [next] = preferring(
    replicas.filter(({ host }) => !did(tour, 'renewStore', host)),
    ({ report, host }) => report?.etcd?.leader !== host,
  );
  if (!next) return over();
  const down = replicas.filter((each) => !serves(each));
  if (down.length > 0)
    return wait({
      code: 'NotAnswering',
      message: `a change of etcd needs every replica, and ${down.map(troubleOf).join(', and ')}. Bring that host back, or take it out of \`hosts\``,
    });
  const { host } = next;
  return (
    quorumGuard(tour, { verb: 'restart', host }) ??
    work('renewingStore', `the member of etcd on host ${host} restarts`, [{ verb: 'renewStore', host }])
  );
}

export function policy(tour: Tour, _: unknown, situation: Situation): Verdict {
  const left = hostNames(replicasOf(tour, 'serving')).filter((host) => !did(tour, 'update', host));
  if (left.length === 0) return over();
  return (
    markAbsentees(tour, situation) ??
    work(
      'checking',
      undefined,
      left.map((host) => ({ verb: 'update', host })),
    )
  );
}
