// How long a roll under load takes to reach its switch, beside starting the same programs by hand under that load.
import { watch } from 'node:fs';
import { sleep } from '../../../shared/system/time.ts';
import { timeStart } from '../by-hand.ts';
import { alternate, ratioRow } from '../ratio.ts';
import { cluster, interrupted } from '../stage.ts';
import { requireNoHarm, roller, settleMs, startLoad } from '../swaps.ts';

/** No event tells of the steps within `placing`, so they are read from the record. Returns the function that stops. */
function followPlacing(baton, reached) {
  const watcher = watch(baton.layout.path('records'), () => {
    const { roll, members } = baton.record(cluster);
    const server = members.find(({ role, slot }) => role === 'server' && slot === roll?.to);
    if (server) reached(server.ready ? 'server ready' : 'server started');
    if (roll?.stage === 'placed') reached('proving');
  });
  return () => watcher.close();
}

export async function run(stage, { rounds }) {
  const baton = await stage.baton({});
  const load = await startLoad(stage, baton);
  const times = await alternate(rounds, {
    async ours() {
      await sleep(settleMs, interrupted);
      const publishedAt = Date.now();
      const since = (at) => Date.parse(at) - publishedAt;
      const steps = {};
      const stop = followPlacing(baton, (step) => (steps[step] ??= Date.now() - publishedAt));
      const { flippedAt } = await roller(baton)(({ phase, at }) => (steps[phase] ??= since(at))).finally(
        stop,
      );
      console.error(`a roll: ${since(flippedAt)} ms ${JSON.stringify(steps)}`);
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
