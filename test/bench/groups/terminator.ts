// The terminating front's CPU and throughput, beside the server's own and beside HAProxy in HTTP mode.
import { serverPort } from '../../../shared/host/record.ts';
import { courseOf } from '../../../shared/host/terminator/course.ts';
import { startHttpHaproxy } from '../proxies.ts';
import { alternate, ratioRow, timed } from '../ratio.ts';
import { cluster } from '../stage.ts';
import { createObjects, openSession, openWatches, paths, read } from '../traffic.ts';
import { cpuMs, frontOf } from '../usage.ts';

export async function run(stage, { rounds }) {
  const baton = await stage.baton({});
  const record = baton.record(cluster);
  const haproxy = await startHttpHaproxy(stage, courseOf(baton.layout, record));
  const server = [baton.member(cluster, 'kube-apiserver').instance];
  const way = (port, processes) => ({ endpoint: { ...baton.endpoint(cluster), port }, processes });
  const direct = way(serverPort(record), []);
  const front = way(record.front.port, frontOf(baton, cluster));
  await createObjects(direct.endpoint);

  /** For each of the things that `work` counts, the microseconds that the proxy and the server have used. */
  async function measure({ processes }, work) {
    const before = [cpuMs(processes), cpuMs(server)];
    let count;
    const ms = await timed(async () => {
      count = await work();
    });
    const each = (used) => (1000 * used) / count;
    return {
      proxy: each(cpuMs(processes) - before[0]),
      server: each(cpuMs(server) - before[1]),
      rate: (1000 * count) / ms,
    };
  }
  const reading = (path, times) => async (through) => {
    const session = await openSession(through.endpoint);
    return measure(through, () => read(session, path, times)).finally(() => session.destroy());
  };
  async function watching(through) {
    const watches = await openWatches(through.endpoint, 200, direct.endpoint);
    return measure(through, () => watches.change(50)).finally(watches.close);
  }
  /** The first two rounds only warm up. */
  async function compare(traffic, baseline, count = rounds) {
    const sides = { ours: () => traffic(front), theirs: () => traffic(baseline) };
    await alternate(2, sides);
    const { ours, theirs } = await alternate(count, sides);
    const pick = (key, other = key, from = theirs) => ({
      ours: ours.map((each) => each[key]),
      theirs: from.map((each) => each[other]),
    });
    return { proxies: pick('proxy'), rates: pick('rate'), own: pick('proxy', 'server', ours) };
  }

  const other = way(haproxy.port, [haproxy]);
  const small = await compare(reading(paths.small, 400), other);
  const list = await compare(reading(paths.list, 15), other);
  const event = await compare(watching, other);
  const { rates } = await compare(reading(paths.small, 250), direct, 2 * rounds + 1);
  const cpuRow = (what, baseline, target, goal, figures) =>
    ratioRow({ what: `Front's CPU for ${what}`, baseline, unit: 'µs', target, goal, ...figures });
  return [
    cpuRow('a small request', "the apiserver's own", 0.35, 0.2, small.own),
    cpuRow('a small request', 'HAProxy in HTTP mode', 2, 1, small.proxies),
    cpuRow('a list of 1 MB', 'HAProxy in HTTP mode', 2, 1, list.proxies),
    cpuRow('a watch event', 'HAProxy in HTTP mode', 2, 1, event.proxies),
    ratioRow({
      what: 'API throughput through the front',
      baseline: 'direct to the slot',
      unit: 'a second',
      atLeast: true,
      target: 0.85,
      goal: 0.98,
      ...rates,
    }),
  ];
}
