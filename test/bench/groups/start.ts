// How long a roll under load takes to reach its switch, beside starting the same programs by hand under that load.
import { sleep } from '../../../shared/system/time.ts';
import { timeStart } from '../by-hand.ts';
import { alternate, ratioRow } from '../ratio.ts';
import { cluster, interrupted } from '../stage.ts';
import { requireNoHarm, roller, settleMs, startLoad } from '../swaps.ts';

export async function run(stage, { rounds }) {
  const baton = await stage.baton({});
  const load = await startLoad(stage, baton);
  const times = await alternate(rounds, {
    async ours() {
      await sleep(settleMs, interrupted);
      const publishedAt = Date.now();
      const since = (at) => Date.parse(at) - publishedAt;
      const phases = [];
      const { flippedAt } = await roller(baton)(({ phase, at }) => phases.push(`${phase} ${since(at)}`));
      console.error(`a roll: ${since(flippedAt)} ms (${phases.join(', ')})`);
      return since(flippedAt);
    },
    async theirs() {
      await sleep(settleMs, interrupted);
      const ms = await timeStart(baton, cluster);
      console.error(`by hand: ${ms} ms`);
      return ms;
    },
  });
  requireNoHarm(await load.finish());
  const [what, baseline] = [
    'Request to switch, under load',
    'the same programs started by hand, under that load',
  ];
  return [ratioRow({ what, baseline, unit: 'ms', target: 1.3, goal: 1.1, ...times })];
}
