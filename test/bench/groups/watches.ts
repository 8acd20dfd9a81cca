// The memory that many watches take in the terminating front, beside what they take in a server that has them directly.
import { serverPort } from '../../../shared/host/record.ts';
import { sleep } from '../../../shared/system/time.ts';
import { ratioRow } from '../ratio.ts';
import { cluster, interrupted, staged } from '../stage.ts';
import { createObjects, openWatches } from '../traffic.ts';
import { frontOf, pssMegabytes } from '../usage.ts';

const watches = 5000;
const restMs = 2000;

async function growth(processes, endpoint, direct) {
  await sleep(restMs, interrupted);
  const before = pssMegabytes(processes);
  const open = await openWatches(endpoint, watches, direct);
  try {
    await open.change(3);
    await sleep(restMs, interrupted);
    return pssMegabytes(processes) - before;
  } finally {
    open.close();
  }
}

/** Each round has new processes, since neither side gives its memory back at once. */
async function round(stage) {
  const baton = await stage.baton({});
  const endpoint = baton.endpoint(cluster);
  const direct = { ...endpoint, port: serverPort(baton.record(cluster)) };
  await createObjects(direct);
  const theirs = await growth([baton.member(cluster, 'kube-apiserver').instance], direct, direct);
  return { theirs, ours: await growth(frontOf(baton, cluster), endpoint, direct) };
}

export async function run(_, { rounds }) {
  const results = [];
  while (results.length < Math.ceil(rounds / 2)) results.push(await staged(round));
  return [
    ratioRow({
      what: `Front's memory for ${watches.toLocaleString('en')} watches`,
      baseline: "the apiserver's for them",
      unit: 'MB',
      target: 0.5,
      goal: 0.2,
      ours: results.map(({ ours }) => ours),
      theirs: results.map(({ theirs }) => theirs),
    }),
  ];
}
