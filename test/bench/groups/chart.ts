// Draws what one steady client sees of a restart and of a roll with each front.
import { writeFileSync } from 'node:fs';
import { sleep } from '../../../shared/system/time.ts';
import { takeOver } from '../by-hand.ts';
import { chart } from '../chart.ts';
import { pulse } from '../pulse.ts';
import { countRow } from '../ratio.ts';
import { cluster, interrupted, staged } from '../stage.ts';
import { roller } from '../swaps.ts';

const [everyMs, marginMs, leastMs] = [20, 2000, 10_000];

async function restarter(baton, stage) {
  const hand = await takeOver(baton, cluster);
  stage.defer(hand.stop);
  return hand.restartInPlace;
}

const trace = (title, front, prepare) =>
  staged(async (stage) => {
    const baton = await stage.baton({ store: { kind: 'kine' }, front });
    const swap = await prepare(baton, stage);
    const stop = pulse(baton.endpoint(cluster), everyMs);
    stage.defer(stop);
    const least = sleep(leastMs);
    await sleep(marginMs, interrupted);
    await swap();
    await Promise.all([least, sleep(marginMs)]);
    return { title, samples: await stop() };
  });

export async function run(_, options) {
  const restart = await trace('Restart in place', 'passthrough', restarter);
  const rolls = [
    await trace('Baton, pass-through front', 'passthrough', roller),
    await trace('Baton, terminating front', 'terminate', roller),
  ];
  writeFileSync(options.chart, chart([restart, ...rolls]));
  const samples = rolls.flatMap((each) => each.samples);
  return [
    countRow(
      "Failed requests in the chart's rolls",
      samples.filter(({ failed }) => failed).length,
      samples.length,
    ),
  ];
}
