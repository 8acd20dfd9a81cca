// The slowest answer during a roll behind the terminating front, beside the same time without one.
import { standardMix } from '../../../shared/kube/load/load.ts';
import { sleep } from '../../../shared/system/time.ts';
import { alternate, ratioRow, timed } from '../ratio.ts';
import { measure, roller } from '../swaps.ts';

export async function run(stage, { rounds }) {
  const baton = await stage.baton({ store: { kind: 'kine' }, front: 'terminate' });
  const worst = async (method, swap) => (await measure(baton, method, standardMix, 1, swap)).gaps[0];
  let rollMs;
  await worst('warming up', () => sleep(2000));
  const latencies = await alternate(rounds, {
    ours: () =>
      worst('baton', async () => {
        rollMs = await timed(roller(baton));
      }),
    theirs: () => worst('no roll', () => sleep(rollMs)),
  });
  const what = 'Worst latency during a roll, terminating';
  return [
    ratioRow({
      what,
      baseline: 'the same load with no roll',
      unit: 'ms',
      target: 1.5,
      goal: 1.1,
      ...latencies,
    }),
  ];
}
