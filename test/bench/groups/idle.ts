// What Baton costs while it has nothing to do, with five default clusters.
import { table } from '../../../cli/terminal/output.ts';
import { newestTested } from '../../../shared/contract/support.ts';
import { ownProcesses } from '../../../shared/host/processes.ts';
import { sleep } from '../../../shared/system/time.ts';
import { median, ratioRow, styles, sum } from '../ratio.ts';
import { interrupted } from '../stage.ts';
import { cpuMs, pssMegabytes } from '../usage.ts';

const names = ['one', 'two', 'three', 'four', 'five'];
/** V8 gives back what a process needed for its start after about 100 s. */
const steadyMs = 120_000;
/** The add-ons are applied once a minute, so each window has that work once. */
const windowMs = 60_000;
const mostWindows = 3;

/** For each process, its CPU in ms a second over one window, and its memory at the window's end. */
async function measure(processes) {
  const [start, before] = [performance.now(), processes.map((each) => cpuMs([each]))];
  await sleep(windowMs, interrupted);
  const seconds = (performance.now() - start) / 1000;
  return processes.map((each, at) => ({
    cpu: (cpuMs([each]) - before[at]) / seconds,
    memory: pssMegabytes([each]),
  }));
}

export async function run(stage, { rounds }) {
  const baton = await stage.baton(undefined, { node: stage.ownNode() });
  await baton.json('down');
  // With this variable, each Node process keeps 2 MB of root certificates.
  baton.env.NODE_EXTRA_CA_CERTS = undefined;
  // As for a user, this `baton up` also starts the supervisor.
  baton.upFlags = [];
  await baton.up();
  await Promise.all(names.map((name) => baton.apply({ name, version: newestTested })));
  await sleep(steadyMs, interrupted);

  const running = ownProcesses(baton.layout);
  const own = running.filter(({ name }) => name !== 'nats-server');
  const members = names.flatMap((name) => baton.record(name).members.map(({ instance }) => instance));
  const all = [...running, ...members];
  const windows = [];
  while (windows.length < Math.min(rounds, mostWindows)) windows.push(await measure(all));

  const used = (what, processes) =>
    windows.map((window) => sum(processes.map((each) => window[all.indexOf(each)][what])));
  const share = (what, process) => {
    const value = median(used(what, [process]));
    return [value.toFixed(2), styles.percent(value / median(used(what, members)))];
  };
  console.error(
    table([
      ['PROCESS', 'CPU, MS A SECOND', 'SHARE', 'MEMORY, MB', 'SHARE'],
      ...running.map((each) => [
        own.includes(each) ? each.name : `${each.name} (not counted)`,
        ...share('cpu', each),
        ...share('memory', each),
      ]),
    ]),
  );

  const sides = (what) => ({ style: styles.percent, ours: used(what, own), theirs: used(what, members) });
  return [
    ratioRow({
      what: 'Idle CPU with 5 clusters',
      baseline: "their control planes'",
      unit: 'ms a second',
      target: 0.03,
      goal: 0.01,
      ...sides('cpu'),
    }),
    ratioRow({
      what: 'Idle memory with 5 clusters, terminators included',
      baseline: "their control planes'",
      unit: 'MB',
      target: 0.12,
      goal: 0.05,
      ...sides('memory'),
    }),
  ];
}
