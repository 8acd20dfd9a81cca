// From what a tour has seen to what it does next.

import { change, follow, lead, mark, offer, undo } from './stages/change.ts';
import { catchUp, hosts, release, tidy } from './stages/hosts.ts';
import { rebuild, restore, start, stop } from './stages/life-cycle.ts';
import { policy, store } from './stages/settings.ts';
import type { Stage, StageOf, Tour } from './state.ts';
import type { Situation, Verdict } from './verdict.ts';

type Decide<Kind extends Stage['kind']> = (tour: Tour, stage: StageOf<Kind>, situation: Situation) => Verdict;

const stages: { [Kind in Stage['kind']]: Decide<Kind> } = {
  hosts,
  tidy,
  release,
  catchUp,
  change,
  offer,
  lead,
  follow,
  undo,
  mark,
  store,
  policy,
  restore,
  rebuild,
  stop,
  start,
};

export function verdictOn(tour: Tour, stage: Stage, situation: Situation): Verdict {
  return (stages[stage.kind] as Decide<Stage['kind']>)(tour, stage, situation);
}
