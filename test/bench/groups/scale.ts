// How a roll's time and Baton's memory grow with a cluster ten times as large, beside the apiserver's own.
import { setMaxListeners } from 'node:events';
import { Tally } from '../../../shared/kube/load/tally.ts';
import { http2 } from '../../../shared/kube/load/transports.ts';
import { Watcher } from '../../../shared/kube/load/watcher.ts';
import { sleep } from '../../../shared/system/time.ts';
import { takeOver } from '../by-hand.ts';
import { fill } from '../objects.ts';
import { alternate, median, ratioRow, timed } from '../ratio.ts';
import { cluster, interrupted } from '../stage.ts';
import { roller } from '../swaps.ts';
import { pssMegabytes, servicesAndRelay } from '../usage.ts';

/** Filling the larger cluster takes minutes. */
export const rounds = 3;

const [watchesPerConnection, restMs] = [100, 4000];

function watch(stage, baton, watches) {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  for (let open = 0; open < watches; open += watchesPerConnection) {
    const transport = http2(baton.endpoint(cluster), () => {});
    stage.defer(transport.close);
    for (let count = 0; count < watchesPerConnection; count++)
      void new Watcher('/api/v1/namespaces/kube-public/configmaps', transport, new Tally()).run(stop.signal);
  }
  stage.defer(() => stop.abort());
}

async function populate(stage, objects) {
  const baton = await stage.baton({ front: 'passthrough' }, { node: stage.ownNode() });
  // Pods need the service account, which a controller makes.
  await sleep(restMs);
  await fill(baton, objects);
  watch(stage, baton, objects / 10);
  return baton;
}

async function timeRoll(baton) {
  await sleep(restMs, interrupted);
  const ms = await timed(roller(baton));
  const server = baton.member(cluster, 'kube-apiserver').instance;
  return { ms, own: pssMegabytes(servicesAndRelay(baton)), server: pssMegabytes([server]) };
}

async function restartTimer(stage, baton) {
  const hand = await takeOver(baton, cluster);
  stage.defer(hand.stop);
  return async () => {
    await sleep(restMs, interrupted);
    return { ms: await timed(hand.restartInPlace) };
  };
}

function growth({ small, large }, key) {
  console.error(
    `${key}: ${[small, large].map((side) => Math.round(median(side.map((each) => each[key])))).join(' to ')}`,
  );
  return large.map((each, round) => each[key] / small[round][key]);
}

export async function run(stage, { rounds }) {
  const [small, large] = [await populate(stage, 5000), await populate(stage, 50_000)];
  const rolls = await alternate(rounds, { small: () => timeRoll(small), large: () => timeRoll(large) });
  const restarts = await alternate(rounds, {
    small: await restartTimer(stage, small),
    large: await restartTimer(stage, large),
  });
  // The goal is no growth, give or take a tenth.
  const row = (what, baseline, ours, theirs) =>
    ratioRow({ what, baseline, unit: 'times', ours, theirs, target: 1, goal: 1.1 / median(theirs) });
  return [
    row(
      "Growth of a roll's time at 50,000 objects",
      "a restart's",
      growth(rolls, 'ms'),
      growth(restarts, 'ms'),
    ),
    row(
      "Growth of Baton's memory at 50,000 objects",
      "the apiserver's",
      growth(rolls, 'own'),
      growth(rolls, 'server'),
    ),
  ];
}
