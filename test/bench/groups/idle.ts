// What Baton costs while it has nothing to do, with five clusters.
import { execa } from 'execa';
import { sleep } from '../../../shared/system/time.ts';
import { alternate, ratioRow, styles, timed } from '../ratio.ts';
import { interrupted } from '../stage.ts';
import { cpuMs, pssMegabytes, servicesAndRelay } from '../usage.ts';

const names = ['one', 'two', 'three', 'four', 'five'];
const steadyMs = 30_000;
const windowMs = 5000;

export async function run(stage, { rounds }) {
  const baton = await stage.baton(undefined, { node: stage.ownNode() });
  await Promise.all(names.map((name) => baton.apply({ name, front: 'passthrough' })));
  const node = stage.ownNode();
  const own = servicesAndRelay(baton);
  const bare = own.map(() => stage.spawn(node, ['-e', 'setInterval(() => {}, 1e9)']));
  const members = names.flatMap((name) => baton.record(name).members.map(({ instance }) => instance));
  await sleep(steadyMs, interrupted);

  const cpuAtFirst = own.map((each) => cpuMs([each]));
  const [memory, cpu] = [
    { ours: [], theirs: [] },
    { ours: [], theirs: [] },
  ];
  for (let round = 0; round < rounds; round++) {
    const before = [cpuMs(own), cpuMs(members)];
    await sleep(windowMs, interrupted);
    cpu.ours.push((1000 * (cpuMs(own) - before[0])) / windowMs);
    cpu.theirs.push((1000 * (cpuMs(members) - before[1])) / windowMs);
    memory.ours.push(pssMegabytes(own));
    memory.theirs.push(pssMegabytes(bare));
  }
  console.error(
    own
      .map(
        (each, at) =>
          `${each.name}: ${pssMegabytes([each]).toFixed(1)} MB, ${Math.round(cpuMs([each]) - cpuAtFirst[at])} ms of CPU`,
      )
      .join('\n'),
  );

  const status = await alternate(4 * rounds + 1, {
    ours: () => timed(() => baton.json('status')),
    theirs: () => timed(() => execa(baton.node, ['-e', '0'])),
  });
  return [
    ratioRow({
      what: 'Idle memory of the five services and the relay',
      baseline: 'six bare Node processes',
      unit: 'MB',
      target: 1.6,
      goal: 1.3,
      ...memory,
    }),
    ratioRow({
      what: 'Idle CPU of the same',
      baseline: "their five control planes'",
      unit: 'ms a second',
      style: styles.percent,
      target: 0.05,
      goal: 0.01,
      ...cpu,
    }),
    ratioRow({ what: '`baton status`', baseline: '`node -e 0`', unit: 'ms', target: 5, goal: 3, ...status }),
  ];
}
