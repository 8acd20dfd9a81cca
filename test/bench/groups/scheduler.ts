// What a scheduler's start and a roll cost with 10,000 clusters, beside 1,000.
import { openScheduler } from '../../../services/roll-scheduler/storage.ts';
import { Bus } from '../../../shared/bus/connection.ts';
import { announce } from '../../../shared/bus/discovery.ts';
import { Client } from '../../../shared/client/client.ts';
import { hostConfig } from '../../../shared/host/config.ts';
import { digestOfHosts, writeIndexCopy } from '../../../shared/host/index-copy.ts';
import { Layout } from '../../../shared/host/layout.ts';
import { findFreePort, loopback } from '../../../shared/system/ports.ts';
import { sleep, timestamp } from '../../../shared/system/time.ts';
import { batonPath } from '../../support/installation.ts';
import { startNats } from '../../support/nats.ts';
import { alternate, ratioRow, timed } from '../ratio.ts';
import { plainSpec, simulateHost } from '../simulated-hosts.ts';
import { interrupted, staged } from '../stage.ts';
import { cpuMs } from '../usage.ts';

const [clustersPerHost, rollsPerRound, atOnce] = [100, 200, 10];
const quiet = { cpuMs: 30, forMs: 500, sampleMs: 10 };
const hostOf = (cluster) => `host-${Math.floor(cluster / clustersPerHost)}`;

/** The buckets and the hosts' copies of the index are as an apply of each cluster leaves them. Returns that copy. */
async function populate(bus, layout, size) {
  const { index, wanted, queues, locks } = await openScheduler({ config: hostConfig.parse({}), layout }, bus);
  const names = Array.from({ length: size }, (_, at) => `cluster-${at}`);
  const copy = { at: timestamp(), hosts: Object.fromEntries(names.map((name, at) => [name, hostOf(at)])) };
  const digest = digestOfHosts(copy.hosts);
  for (let first = 0; first < size; first += clustersPerHost) {
    const [host, clusters] = [hostOf(first), names.slice(first, first + clustersPerHost)];
    await Promise.all(
      clusters.flatMap((name) => [
        index.swap(name, 0, { host }),
        wanted.swap(name, 0, {
          generation: 1,
          spec: plainSpec(name),
          served: true,
          appliedBy: `apply-${name}`,
        }),
        queues.swap(name, 0, { entries: [] }),
        locks.swap(name, 0, {}),
      ]),
    );
    const readIndexCopy = ({ unless }) => (unless === digest ? { sameAt: copy.at } : { copy });
    await simulateHost(bus, host, clusters, { readIndexCopy, writeIndexCopy: {} });
    await announce(bus, { name: 'host-authority', host, pid: process.pid });
  }
  return copy;
}

/** When, from now on, the first stretch begins in which a process uses next to no CPU. */
async function quietFrom(process) {
  const samples = [];
  for (;;) {
    const now = { at: performance.now(), cpuMs: cpuMs([process]) };
    samples.push(now);
    const first = samples.find((each) => now.cpuMs - each.cpuMs < quiet.cpuMs);
    if (now.at - first.at >= quiet.forMs) return first.at;
    await sleep(quiet.sampleMs, interrupted);
  }
}

async function measure(stage, size) {
  const port = await findFreePort();
  stage.defer(await startNats(stage.directory(), port, { jetstream: { store_dir: 'data' } }));
  const address = { url: `nats://${loopback}:${port}` };
  const [bus, client] = [await Bus.connect(address, 'hosts'), await Client.connect(address)];
  stage.defer(() => Promise.all([bus.close(), client.close()]));
  const copy = await populate(bus, new Layout(stage.directory()), size);

  let rolls = 0;
  async function roll() {
    // A prime stride reaches every host.
    const [id, cluster] = [`roll-${++rolls}`, `cluster-${(rolls * 7919) % size}`];
    await client.request(cluster, { id, kind: 'cluster' });
    const { outcome, error } = await client.follow(cluster, id, () => {}, interrupted);
    if (outcome !== 'succeeded') throw new Error(`a roll was ${outcome}: ${error}`);
  }

  /** From the spawn until the scheduler has ended a first roll and has gone quiet. */
  async function timeStart() {
    const dir = stage.directory();
    writeIndexCopy(new Layout(dir), 'roll-scheduler', copy);
    const spawnedAt = performance.now();
    const scheduler = stage.spawn(process.execPath, [batonPath, 'service', 'roll-scheduler'], {
      env: { NATS_URL: address.url, BATON_STATE_DIR: dir },
    });
    await roll();
    const startMs = (await quietFrom(scheduler)) - spawnedAt;
    console.error(
      `with ${size} clusters, a start took ${Math.round(startMs)} ms, and ${Math.round(cpuMs([scheduler]))} ms of CPU`,
    );
    return startMs;
  }

  async function rollSome() {
    for (let count = 0; count < rollsPerRound / atOnce; count++) await roll();
  }
  const timeRoll = async () =>
    (await timed(() => Promise.all(Array.from({ length: atOnce }, rollSome)))) / rollsPerRound;

  const startMs = await timeStart();
  // Two schedulers share the rolls, and the first round only warms them up.
  await timeStart();
  await timeRoll();
  return { startMs, rollMs: await timeRoll() };
}

export async function run(_, { rounds }) {
  // One at a time, or the small side would pay for the large side's work in the background.
  const side = (size) => () => staged((stage) => measure(stage, size));
  const { ours, theirs } = await alternate(rounds, { ours: side(10_000), theirs: side(1000) });
  const rowOf = (what, figure, target) =>
    ratioRow({
      what,
      baseline: 'at 1,000',
      unit: 'ms',
      target,
      goal: 1,
      ours: ours.map((each) => each[figure]),
      theirs: theirs.map((each) => each[figure]),
    });
  return [
    rowOf("A scheduler's start at 10,000 clusters", 'startMs', 3),
    rowOf('Scheduler time per roll at 10,000 clusters', 'rollMs', 1.3),
  ];
}
