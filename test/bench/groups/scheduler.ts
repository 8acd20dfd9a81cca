// What a roll costs two schedulers that have 10,000 clusters, beside two that have 1,000.
import { openScheduler } from '../../../services/roll-scheduler/storage.ts';
import { Bus } from '../../../shared/bus/connection.ts';
import { Client } from '../../../shared/client/client.ts';
import { hostConfig } from '../../../shared/host/config.ts';
import { findFreePort, loopback } from '../../../shared/system/ports.ts';
import { sleep } from '../../../shared/system/time.ts';
import { batonPath } from '../../support/installation.ts';
import { startNats } from '../../support/nats.ts';
import { alternate, ratioRow, timed } from '../ratio.ts';
import { simulateHost } from '../simulated-hosts.ts';
import { interrupted, staged } from '../stage.ts';
import { cpuMs } from '../usage.ts';

const [clustersPerHost, rollsPerRound, atOnce] = [100, 200, 10];
const quiet = { cpuMs: 30, forMs: 500 };

/** The buckets are as they would be after a roll of each cluster. */
async function populate(bus, size) {
  const { index, queues, locks } = await openScheduler({ config: hostConfig.parse({}) }, bus);
  for (let first = 0; first < size; first += clustersPerHost) {
    const host = `host-${first}`;
    const clusters = Array.from({ length: clustersPerHost }, (_, offset) => `cluster-${first + offset}`);
    await Promise.all(
      clusters.flatMap((name) => [
        index.swap(name, 0, { host }),
        queues.swap(name, 0, { entries: [] }),
        locks.swap(name, 0, {}),
      ]),
    );
    await simulateHost(bus, host, clusters);
  }
}

/** At its start, a scheduler looks at every queue. */
async function untilQuiet(processes) {
  for (
    let before = -quiet.cpuMs;
    cpuMs(processes) - before >= quiet.cpuMs;
    await sleep(quiet.forMs, interrupted)
  )
    before = cpuMs(processes);
}

/** Returns a function that rolls some of the clusters, and gives the time per roll. */
async function open(stage, size) {
  const port = await findFreePort();
  stage.defer(await startNats(stage.directory(), port, { jetstream: { store_dir: 'data' } }));
  const address = { url: `nats://${loopback}:${port}` };
  const [bus, client] = [await Bus.connect(address, 'hosts'), await Client.connect(address)];
  stage.defer(() => Promise.all([bus.close(), client.close()]));
  await populate(bus, size);
  const schedulers = [stage.directory(), stage.directory()].map((dir) =>
    stage.spawn(process.execPath, [batonPath, 'service', 'roll-scheduler'], {
      env: { NATS_URL: address.url, BATON_STATE_DIR: dir },
    }),
  );
  console.error(
    `with ${size} clusters, the schedulers took ${await timed(() => untilQuiet(schedulers))} ms to settle`,
  );

  let rolls = 0;
  async function rollSome() {
    for (let count = 0; count < rollsPerRound / atOnce; count++) {
      // A prime stride reaches every host.
      const [id, cluster] = [`roll-${++rolls}`, `cluster-${(rolls * 7919) % size}`];
      await client.request(cluster, { id, kind: 'cluster' });
      const { outcome, error } = await client.follow(cluster, id, () => {}, interrupted);
      if (outcome !== 'succeeded') throw new Error(`a roll was ${outcome}: ${error}`);
    }
  }
  return async () =>
    (await timed(() => Promise.all(Array.from({ length: atOnce }, rollSome)))) / rollsPerRound;
}

export async function run(_, { rounds }) {
  // One at a time, or the small side would pay for the large side's work in the background.
  const measure = (size) => () =>
    staged(async (own) => {
      const round = await open(own, size);
      await round();
      return round();
    });
  const times = await alternate(rounds, { ours: measure(10_000), theirs: measure(1000) });
  return [
    ratioRow({
      what: 'Scheduler time per roll at 10,000 clusters',
      baseline: 'at 1,000',
      unit: 'ms',
      target: 1.3,
      goal: 1,
      ...times,
    }),
  ];
}
