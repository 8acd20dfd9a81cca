// A change of slot. One replica leads with an ordinary roll, and each of the others then rolls to match it. The next
// minor, or the next stage of a rotation, begins only when all have followed, so replicas are never two steps apart.

import { replicasIn } from '../../../../shared/contract/lineup.ts';
import type { Operation } from '../../../../shared/contract/operation.ts';
import { fileOf, isUrgent, optionsOf, originOf, targetOf } from '../../../../shared/contract/operation.ts';
import { graceGuard } from '../guards.ts';
import type { Errand, StageOf, Tour } from '../state.ts';
import { did } from '../state.ts';
import type { Seen } from '../survey.ts';
import {
  anchorOf,
  hostNames,
  isLiving,
  isMixed,
  isSilent,
  newest,
  noAnchor,
  preferring,
  replicasOf,
  troubleOf,
} from '../survey.ts';
import type { Situation, Verdict } from '../verdict.ts';
import { fail, over, tell, wait, work } from '../verdict.ts';

const alignment: StageOf<'follow'> = { kind: 'follow', owed: [], followed: [] };

export function change(tour: Tour, { spec, ifMixed }: StageOf<'change'>): Verdict {
  // The replica that differed may only have fallen silent.
  if (ifMixed && !isMixed(tour)) return tour.wasMixed ? over({ kind: 'mark' }) : over();
  const { asked } = tour;
  const file = fileOf(asked);
  const operation = asked.kind === 'upgrade' && file && spec ? { ...asked, file: { ...file, spec } } : asked;
  const offer = { kind: 'offer', spec: fileOf(operation)?.spec, version: targetOf(asked).version } as const;
  return over(
    { kind: 'tidy' },
    ...(offer.spec || offer.version ? [offer] : []),
    // A rollback or a repair may be the cure for the very roll that has left the replicas different.
    ...(isUrgent(asked) ? [] : [alignment]),
    { kind: 'lead', operation: expectingNewest(tour, operation) },
  );
}

/** A request may expect the version of any replica. The first roll begins with the newest of them. */
function expectingNewest(tour: Tour, operation: Operation): Operation {
  const { expectVersion } = optionsOf(operation);
  const isMet =
    expectVersion && replicasOf(tour, 'serving').some(({ report }) => report?.version === expectVersion);
  if (!isMet || !('options' in operation)) return operation;
  return { ...operation, options: { ...operation.options, expectVersion: newest(tour)[0]?.report?.version } };
}

/** Lets each host fetch the target's programs, so that a host which cannot get them refuses before any change. */
export function offer(tour: Tour): Verdict {
  const answering = hostNames(replicasOf(tour, 'serving').filter(({ report }) => report));
  const left = answering.filter((host) => !did(tour, 'offer', host));
  if (answering.length < 2 || !left[0]) return over();
  return work('checking', 'each host fetches the programs', [
    { verb: 'describe', host: left[0] },
    ...left.map((host): Errand => ({ verb: 'offer', host })),
  ]);
}

/** The replicas that cannot take part in a change. If no store answers, a repair may still reach every host. */
function absentees(tour: Tour): Seen[] {
  const hasStore = replicasOf(tour, 'serving').some(isLiving);
  return replicasOf(tour, 'serving', 'behind').filter(
    (each) => each.state === 'behind' || !each.report || (hasStore && !isLiving(each)),
  );
}

/** Before a change, makes sure that no replica which misses it will serve without catching up. */
export function markAbsentees(tour: Tour, situation: Situation): Verdict | undefined {
  // One that is behind already may be catching up with what is about to be replaced, so it is marked again.
  const unmarked = absentees(tour).filter(
    ({ host, state }) => state !== 'behind' || !tour.marked.includes(host),
  );
  const [absent] = unmarked;
  if (!absent) return undefined;
  const anchor = anchorOf(tour);
  if (!anchor) return wait(noAnchor(tour, situation.cluster));
  return (
    graceGuard(unmarked, situation) ??
    work('checking', `${troubleOf(absent)}, so it will catch up later`, [
      { verb: 'markBehind', host: anchor.host, about: absent.host },
      ...tell(tour, absent.host),
    ])
  );
}

export const mark = (tour: Tour, _: unknown, situation: Situation): Verdict =>
  (anchorOf(tour) && markAbsentees(tour, situation)) ?? over();

/** A front that missed a rotation would refuse the new keys, or go on accepting the old ones. */
function rotationGuard(tour: Tour, situation: Situation): Verdict | undefined {
  const [former] = replicasIn(tour.lineup, 'former');
  if (former)
    return fail(
      'WrongPhase',
      `the former front on host ${former.host} could not follow a rotation: close it first, with \`baton finalize ${situation.cluster}\``,
    );
  const down = absentees(tour);
  if (down.length === 0) return undefined;
  return (
    graceGuard(down, situation) ??
    fail(
      'NotAnswering',
      `a rotation needs every replica, and ${down.map(troubleOf).join(', and ')}. Bring that host back, or take it out of \`hosts\``,
    )
  );
}

/** The replicas that could make the first roll, the best first. */
export function leaders(tour: Tour, { operation, host, tried = [] }: StageOf<'lead'>): Seen[] {
  const candidates = newest(tour).filter((each) => !tried.includes(each.host));
  // The replica that has been there longest is the likeliest to have kept what came before.
  if (operation.kind === 'rollback' && !host) return preferring(candidates);
  return preferring(
    operation.kind === 'restore' || operation.kind === 'rollback'
      ? replicasOf(tour, 'serving').filter((each) => each.host === host && each.report)
      : candidates,
    (each) => each.host === host,
    // If it does not recover, the roll is refused before any other replica has changed.
    ({ report }) => report?.problem,
    ({ report }) => !report?.leads,
  );
}

export function lead(tour: Tour, stage: StageOf<'lead'>, situation: Situation): Verdict {
  const held =
    (stage.operation.kind === 'rotate' ? rotationGuard(tour, situation) : undefined) ??
    markAbsentees(tour, situation);
  if (held) return held;
  const [first] = leaders(tour, stage);
  if (!first) return fail('Unreachable', `the replica on host ${stage.host ?? tour.home} does not serve`);
  return work('checking', undefined, [{ verb: 'visit', host: first.host }]);
}

/** A host that remembers the roll's id from before NATS lost its data answers without rolling, and gets a second roll. */
const mostRollsEach = 2;

export function follow(tour: Tour, stage: StageOf<'follow'>, situation: Situation): Verdict {
  const { first, owed, followed, fault } = stage;
  if (fault) {
    const hasDied = replicasOf(tour).some((each) => each.host === fault.host && isSilent(each));
    return hasDied ? over({ ...stage, fault: undefined }) : { is: 'fail', failure: fault.failure };
  }
  if (!first && !isMixed(tour)) return over();
  const marking = markAbsentees(tour, situation);
  if (marking) return marking;

  const serving = replicasOf(tour, 'serving');
  const [source] = first
    ? [first.host, ...followed].flatMap((host) => serving.filter((each) => each.host === host))
    : newest(tour);
  if (!source)
    return fail(
      'Unreachable',
      `host ${first?.host} went down after its roll, before another replica had followed`,
    );
  const isDue = ({ host, report }: Seen): boolean =>
    report?.essence !== source.report?.essence || (owed.includes(host) && !followed.includes(host));
  // The controllers should move only once.
  const [next] = preferring(serving.filter(isDue), ({ report }) => !report?.leads);
  if (!next) return over();
  if (followed.filter((host) => host === next.host).length >= mostRollsEach)
    return fail(
      'VersionMismatch',
      `host ${next.host} has rolled, and still differs from host ${source.host}`,
    );
  return work('checking', `host ${next.host} follows host ${source.host}`, [
    { verb: 'pack', host: source.host, about: next.host },
    { verb: 'visit', host: next.host },
  ]);
}

/** After a replica has failed to follow: takes the first one back, if its roll changed anything and can be undone. */
export function undo(tour: Tour, { first }: StageOf<'undo'>): Verdict {
  const essence = replicasOf(tour, 'serving').find(({ host }) => host === first.host)?.report?.essence;
  // If it has died since, it must not come back with a change that the others lack.
  if (first.isUndoable && essence === undefined) return over({ kind: 'mark' });
  if (!first.isUndoable || essence === first.before) return over();
  const options = { watch: '0s' };
  const operation = { ...originOf(tour.asked), kind: 'rollback', options, undoes: first.id } as const;
  return over({ kind: 'lead', operation, host: first.host });
}
