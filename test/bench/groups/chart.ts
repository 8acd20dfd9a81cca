// Draws what steady clients see of a restart, of three restarts behind HAProxy, and of a roll with each front.
import { writeFileSync } from 'node:fs';
import { sleep } from '../../../shared/system/time.ts';
import { balanceByHand } from '../balanced.ts';
import { takeOver } from '../by-hand.ts';
import { chart } from '../chart.ts';
import { pulse, watchEnds } from '../pulse.ts';
import { countRow } from '../ratio.ts';
import { cluster, interrupted, staged } from '../stage.ts';
import { roller, settleMs } from '../swaps.ts';

const [everyMs, marginMs, watches] = [20, 2000, 12];
const docsChart = new URL('../../../docs/design/latency.svg', import.meta.url);

async function restarter(stage, baton) {
  const hand = await takeOver(baton, cluster);
  stage.defer(hand.stop);
  return hand.restartInPlace;
}

const trace = (title, front, prepare) =>
  staged(async (stage) => {
    const baton = await stage.baton({ front });
    const swap = await prepare(stage, baton);
    const endpoint = baton.endpoint(cluster);
    const [stopReading, stopWatching] = [pulse(endpoint, everyMs), watchEnds(endpoint, watches)];
    for (const stop of [stopReading, stopWatching]) stage.defer(stop);
    await sleep(settleMs + marginMs, interrupted);
    await swap();
    await sleep(marginMs);
    // The clients' own start is left out.
    const ends = stopWatching().map((atMs) => Math.max(0, atMs - settleMs));
    const samples = (await stopReading()).map((each) => ({ ...each, atMs: each.atMs - settleMs }));
    return { title, ends, samples: samples.filter(({ atMs }) => atMs >= 0) };
  });

export async function run(_, options) {
  const roll = (_, baton) => roller(baton);
  const baselines = [
    await trace('One server, restarted in place', 'passthrough', restarter),
    await trace('Three servers behind HAProxy, restarted in turn', undefined, balanceByHand),
  ];
  const rolls = [
    await trace('Baton, pass-through front', 'passthrough', roll),
    await trace('Baton, default front', undefined, roll),
  ];
  const file = options.chart ?? (options.trial ? undefined : docsChart);
  if (file) writeFileSync(file, chart([...baselines, ...rolls], watches));
  const samples = rolls.flatMap((each) => each.samples);
  return [
    countRow(
      "Failed requests in the chart's rolls",
      samples.filter(({ failed }) => failed).length,
      samples.length,
    ),
    countRow("Ended watches in the chart's roll with the default front", rolls[1].ends.length, watches),
  ];
}
