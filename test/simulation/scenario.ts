// One seed: a cluster is made, rolls are asked for while faults strike, and then all must come to rest.

import { Client } from '../../shared/client/client.ts';
import { hasCode } from '../../shared/system/errors.ts';
import { replaceFile } from '../../shared/system/files.ts';
import { armFaults, disarmFaults } from './faults.ts';
import { cluster, Guarantees, windows } from './guarantees.ts';
import { encryptSecrets, rotateKeys } from './keys.ts';
import { applyAFile, askForSomething } from './operator.ts';
import { hostServices, keepService } from './services.ts';
import { pathOf } from './swaps/kubernetes.ts';
import { advertised, Host, layout } from './world/host.ts';
import { later, note, pass, violate, world } from './world/kernel.ts';

const spec = {
  name: cluster,
  host: 'here',
  distribution: 'kubernetes',
  version: 'v1.33.0',
  store: { kind: 'kine' },
  front: 'passthrough',
  port: advertised.port,
  advertiseAddress: advertised.address,
};

/** Longer than all the bounds of several rolls together. */
const restMs = 600_000;

export async function comesToRest(guarantee, problem) {
  const deadline = world.now + restMs;
  while (problem() && world.now < deadline) await pass(200);
  if (problem()) violate(guarantee, problem());
}

async function persistently(work) {
  const deadline = world.now + restMs;
  for (;;) {
    const error = await work().then(
      () => undefined,
      (thrown) => thrown,
    );
    if (!error) return;
    if (world.now > deadline) return violate('an operator is served in the end', error.message);
    await pass(500);
  }
}

/** The directory has files from an earlier life, and the first start fails. */
function beginBadly() {
  const { host, guarantees } = world;
  guarantees.usersFiles = [
    layout.cluster(cluster, 'backups', 'old', 'dump'),
    layout.pki(cluster, 'kept.key'),
  ];
  for (const path of guarantees.usersFiles) replaceFile(path, 'precious');
  const server = pathOf(spec.version, 'server');
  host.flaws.set(server, 'exits');
  later(6000, world.nature, () => host.flaws.delete(server));
}

export function populate() {
  world.host = new Host();
  world.guarantees = new Guarantees();
}

export async function script(struck) {
  const { random, host, nats, guarantees } = world;
  for (const name of [...hostServices, 'roll-scheduler']) keepService(name);
  if (random.chance(0.4)) keepService('roll-scheduler');
  const client = await Client.connect({ url: 'nats://nats' });
  const rolls = random.pick([1, 1, 2, 3]);
  const early = random.chance(0.1);
  const usesFiles = random.chance(0.15);
  guarantees.hasWindows = random.chance(usesFiles ? 0.4 : 0.08);
  const file = { ...spec, windows: guarantees.hasWindows ? windows : undefined };
  if (random.chance(0.3)) file.advertiseAddress = undefined;
  if (guarantees.keys.of === 'encryption') file.encryption = encryptSecrets();
  world.asking = 0;
  if (random.chance(0.05)) beginBadly();
  await pass(200);
  if (early) armFaults(rolls, struck);
  await persistently(() =>
    client.ask('apply', {
      spec: file,
      id: 'apply',
      dryRun: false,
      allowDowngrade: false,
      repair: false,
    }),
  );
  if (!early) armFaults(rolls, struck);
  if (random.chance(0.2)) Object.assign(host, { nodes: 1, busyUntil: world.now + random.span(100, 10_000) });

  for (let number = 1; number <= rolls + Number(usesFiles); number++) {
    await (usesFiles ? applyAFile : askForSomething)(client, number, persistently, file);
    await pass(random.span(1, 3000));
  }

  if (!usesFiles && random.chance(0.15)) await rotateKeys(client, cluster);
  const giveUpAt = world.now + random.span(1000, 120_000);
  while (guarantees.unsettledRequests() && world.now < giveUpAt) await pass(200);
  disarmFaults();
  note(() => 'no more faults');
  // A program that a roll has left serving gets mended, as its operator would.
  host.flaws.clear();

  if (guarantees.unsettledHost() && guarantees.record?.state === 'running' && random.chance(0.3)) {
    world.natsHeld = true;
    nats.stop();
    await comesToRest('a host settles without NATS', () => guarantees.unsettledHost());
    world.natsHeld = false;
    nats.start();
  }
  await comesToRest('an operator is served in the end', () => world.asking > 0 && 'a call has no answer');
  host.cramped = false;
  // A pause that is still on its way would overtake the resume.
  if (guarantees.paused.length > 0) await pass(Math.max(0, world.calmAt - world.now) + 5000);
  for (const id of guarantees.paused)
    await persistently(() =>
      client
        .ask('steerFleet', { id, action: 'resume' })
        .catch((error) => hasCode(error, 'WrongPhase', 'UnknownFleet') || Promise.reject(error)),
    );
  const unsettled = () =>
    world.now < world.calmAt
      ? 'a fault lasts'
      : (guarantees.unsettledHost() ?? guarantees.unsettledRequests());
  await comesToRest('all comes to rest', unsettled);

  if (random.chance(guarantees.natsLostData ? 0.5 : 0.05)) {
    await pass(45_000);
    await persistently(() => client.request(cluster, { id: 'last', kind: 'cluster', now: true }));
    await comesToRest('all comes to rest', unsettled);
    const last = guarantees.reports().find(({ id }) => id === 'last');
    if (last?.outcome !== 'succeeded') violate('a roll works afterwards', JSON.stringify(last));
  }
  guarantees.judgeReports();
}
