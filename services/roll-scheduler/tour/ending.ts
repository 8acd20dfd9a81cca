// What a tour still does when something has failed, and the report with which it ends.

import { replicasIn } from '../../../shared/contract/lineup.ts';
import { fileOf, isLifeCycle } from '../../../shared/contract/operation.ts';
import type { Findings, Outcome } from '../../../shared/contract/report.ts';
import type { Failure } from '../../../shared/system/errors.ts';
import { finish } from '../operations/moves.ts';
import type { Roll, Touring } from '../operations/state.ts';
import type { World } from '../operations/step.ts';
import type { Stage, Tour } from './state.ts';
import { withAgenda } from './state.ts';
import type { Seen } from './survey.ts';
import { anchorOf, hostNames, isMixed, newest, replicasOf } from './survey.ts';

function cleanUp(stage: Stage | undefined, outcome: Outcome, undoes: boolean): Stage[] {
  if (stage?.kind === 'hosts') return [{ kind: 'tidy' }];
  if (stage?.kind === 'follow' && stage.first && undoes) return [{ kind: 'undo', first: stage.first }];
  // The host may have died with a change that the others lack.
  return stage?.kind === 'lead' && outcome === 'failed' ? [{ kind: 'mark' }] : [];
}

/** Whether a later stage runs although an earlier one has failed. No replica's catch-up depends on another's. */
function isOwed({ hasChanged, halt }: Tour, stage: Stage): boolean {
  if (stage.kind === 'catchUp') return !halt;
  return stage.kind === 'hosts' && stage.isOwed === true && hasChanged;
}

/** Gives up the stage under way. What is left of the agenda only cleans up. */
export function giveUp(
  tour: Tour,
  failure: Failure,
  { outcome = 'refused', undoes = true }: { outcome?: Outcome; undoes?: boolean } = {},
): Tour {
  const { agenda, ending: earlier } = tour;
  const [stage, ...rest] = agenda;
  const owed = rest.filter((each) => isOwed(tour, each));
  const again = stage?.kind === 'catchUp' ? 'Another replica' : 'Cleaning up';
  const advice = stage?.kind === 'hosts' && stage.advice ? `. ${stage.advice}` : '';
  const message = earlier
    ? `${earlier.failure.message}. ${again} failed too: ${failure.message}`
    : failure.message + advice;
  return {
    ...withAgenda(tour, [...cleanUp(stage, outcome, undoes && !earlier), ...owed]),
    errands: [],
    ending: {
      outcome: earlier ? 'failed' : outcome,
      failure: { code: (earlier?.failure ?? failure).code, message },
    },
  };
}

function describeMixture(tour: Tour, cluster: string): string {
  const ahead = newest(tour);
  const rest = replicasOf(tour, 'serving').filter(
    ({ host, report }) => report && !hostNames(ahead).includes(host),
  );
  const versions = (replicas: Seen[]): string =>
    replicas.map(({ host, report }) => `${host} (${report?.version})`).join(', ');
  return (
    `The change has reached ${versions(ahead)}, and not ${versions(rest)}. ${cluster} serves on like this, within the skew policy. ` +
    `When the cause is gone, \`baton roll ${cluster}\` brings the others to the same state`
  );
}

function endingOf(tour: Tour, cluster: string): { outcome: Outcome; failure?: Failure } {
  if (!tour.ending) return { outcome: 'succeeded' };
  const { outcome, failure } = tour.ending;
  const adding = (more: string): Failure => ({ ...failure, message: `${failure.message}. ${more}` });
  if (outcome === 'refused' && !tour.hasChanged) return tour.ending;
  if (isMixed(tour)) return { outcome: 'failed', failure: adding(describeMixture(tour, cluster)) };
  if (outcome !== 'refused') return tour.ending;
  const hosts = hostNames(replicasOf(tour)).sort().join(', ');
  return {
    outcome: 'aborted',
    failure: tour.legs.length > 0 ? failure : adding(`${cluster} is on ${hosts}`),
  };
}

function warningsAbout(tour: Tour, cluster: string): string[] {
  const replicas = replicasOf(tour);
  const isPair = replicas.length === 2 && replicas.some(({ report }) => report?.etcd);
  return isPair
    ? [
        `etcd has two members, so ${cluster} stops when either host does: apply its file with one host, or three`,
      ]
    : [];
}

/** Ends the tour with one report for all of it. */
export function endTour({ tour, ...roll }: Touring, world: World): Roll {
  const { cluster } = roll;
  const { asked, legs, home, hasChanged } = tour;
  const { outcome, failure } = endingOf(tour, cluster);
  const warnings = [...new Set([...tour.warnings, ...warningsAbout(tour, cluster)])];
  const formerHosts = hostNames(replicasIn(tour.lineup, 'former'));
  const findings: Findings = {
    ...tour.findings,
    startedAt: tour.startedAt,
    ...(asked.kind !== 'delete' && {
      hosts: hostNames(replicasOf(tour)).sort(),
      formerHosts: formerHosts.length > 0 ? formerHosts : undefined,
    }),
    withoutRoll: outcome === 'succeeded' && fileOf(asked) && !hasChanged ? true : undefined,
    warnings: warnings.length > 0 ? warnings : undefined,
  };
  const host = isLifeCycle(asked) ? home : (anchorOf(tour)?.host ?? home);
  const ended = finish({ ...roll, host, operation: asked, findings }, outcome, failure, world);
  if (ended.position.step !== 'done' || legs.length === 0) return ended;
  return { ...ended, position: { step: 'done', report: { ...ended.position.report, legs } } };
}
