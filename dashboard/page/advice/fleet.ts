import type { FleetSummary } from '../../../shared/contract/fleet.ts';
import { type Advice, advise, flagsOf, reversibility } from './command.ts';

const mostNamed = 3;

/** The same request again leaves out the clusters that have reached their target. */
function again({ selector, asked, files }: FleetSummary): Advice[] {
  const to = 'When the cause is gone, roll the rest';
  if (files !== undefined) return [advise(to, 'apply', '-f', 'FILES')];
  if (!asked) return [];
  const { roll, ...waves } = asked;
  const { soak: rollSoak, reversible, ...care } = roll;
  const flags = flagsOf({ selector, ...waves, rollSoak, ...care });
  return [advise(to, 'fleet', 'roll', ...flags, ...reversibility(reversible))];
}

export function adviceOnFleet(fleet: FleetSummary): Advice[] {
  const { id, phase, outcome, clusters, unreachable } = fleet;
  const about = (to: string, action: string): Advice =>
    advise(to, 'fleet', action, ...(id.startsWith('-') ? ['--'] : []), id);
  if (outcome === 'succeeded') return [];
  if (phase === 'stopping') return [about('See which rolls it waits for', 'status')];
  if (phase !== 'done')
    return [
      phase === 'paused' ? about('Go on', 'resume') : about('Start no more rolls for now', 'pause'),
      about('End it', 'cancel'),
    ];
  const failed = clusters.filter(({ state }) => state === 'failed').slice(0, mostNamed);
  return [
    ...failed.map(({ cluster }) => advise(`See what serves in ${cluster}`, 'status', cluster)),
    ...(unreachable.length > 0 ? [advise('See which hosts answer', 'hosts')] : []),
    ...again(fleet),
  ];
}
