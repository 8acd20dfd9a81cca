// What the operator of one seed asks for.

import { hasCode } from '../../shared/system/errors.ts';
import { cluster } from './guarantees.ts';
import { pathOf } from './swaps/kubernetes.ts';
import { frontPorts } from './world/host.ts';
import { later, pass, world } from './world/kernel.ts';

function plainRequest(number) {
  const { random, host } = world;
  // Now and then an id comes again.
  const id = `r${random.chance(0.1) ? random.between(1, number) : number}`;
  if (random.chance(0.05)) return random.pick([{ kind: 'cluster' }, { id, kind: 'cluster', colour: 'blue' }]);
  const version = random.chance(0.5) ? `v1.${random.pick([33, 34, 34])}.${number}` : undefined;
  if (version && random.chance(0.3)) {
    const [name, flaw] = random.pick([
      ['server', 'exits'],
      ['server', 'hangs'],
      ['controller', 'exits'],
      ['controller', 'cannotLead'],
    ]);
    host.flaws.set(pathOf(version, name), flaw);
  }
  return { id, kind: 'cluster', version, repair: random.chance(0.1) || undefined };
}

function someRequest(number) {
  const { random } = world;
  const request = plainRequest(number);
  if (!request.id || random.chance(0.4)) return request;
  const { id, kind } = request;
  if (number > 1 && random.chance(0.4))
    return { id, kind, [random.pick(['rollback', 'rollback', 'finalize'])]: true };
  const sometimes = (chance, value = true) => (random.chance(chance) ? value : undefined);
  return {
    ...request,
    ...sometimes(0.15, { version: `v1.35.${number}`, via: [`v1.34.${number}`] }),
    pause: sometimes(0.35),
    soak: sometimes(0.4, '4s'),
    reversible: sometimes(0.6),
    force: sometimes(0.3),
    now: sometimes(0.2),
  };
}

/** Asks after a while, once. A refusal or a silence is an answer like any other. */
function askLater(client, verb, input, before = () => {}) {
  world.asking++;
  return pass(world.random.between(1, 10_000))
    .then(() => {
      before();
      return client.ask(verb, input);
    })
    .catch(() => undefined)
    .finally(() => world.asking--);
}

/** A server that has served for a moment dies, as one does that a soak should catch. */
function spoilSoon() {
  const ms = world.random.between(1500, 6000);
  world.calmAt = Math.max(world.calmAt, world.now + ms);
  later(ms, world.nature, () => {
    const server = world.host.reach(world.guarantees.port);
    if (server?.name !== 'server') return;
    world.guarantees.hit(server);
    server.kill();
  });
}

export async function askForSomething(client, number, persistently) {
  const { random, guarantees } = world;
  if (random.chance(0.08)) {
    const backup = await askLater(client, 'backup', { cluster });
    if (backup) void askLater(client, 'restore', { cluster, id: `restore-${number}`, backup: backup.name });
    return;
  }
  if (random.chance(0.06)) {
    const id = `f${number}`;
    const fleet = {
      id,
      selector: '!none',
      to: [`v1.${random.pick([33, 34])}.${number + 10}`],
      allowMinor: true,
      roll: { now: true },
    };
    if (await askLater(client, 'rollFleet', fleet)) guarantees.fleets.push(id);
    if (random.chance(0.5))
      void askLater(client, 'steerFleet', { id, action: random.pick(['pause', 'cancel']) }).then(() =>
        guarantees.paused.push(id),
      );
    return;
  }
  const request = someRequest(number);
  await persistently(() => client.request(cluster, request));
  const { id, pause, soak } = request;
  if (soak && random.chance(0.6)) spoilSoon();
  if (id && random.chance(pause ? 0.7 : 0.05))
    void askLater(client, 'promote', { cluster, id }, () => guarantees.promoted.add(id));
  if (id && random.chance(pause || soak ? 0.3 : 0.08)) void askLater(client, 'abort', { cluster, id });
}

/** Leaves a file to a fleet roll. The next file may come before or after its turn. */
async function applyAsFleet(client, id, spec, persistently) {
  const { guarantees } = world;
  const change = { cluster, action: 'roll', fromVersion: spec.version, toVersion: spec.version };
  const known = await askLater(client, 'status', { cluster });
  if (!known) return;
  await persistently(async () => {
    // The id is taken if only the answer to an earlier try was lost.
    await client
      .ask('stageFile', { id, spec })
      .catch((error) => hasCode(error, 'IdTaken') || Promise.reject(error));
    await client.ask('applyFiles', { id, files: 1, changes: [{ ...change, host: known.host }] });
  });
  guarantees.fleets.push(id);
  guarantees.lastFile = { id: `fleet-${id}`, fleet: id, sans: spec.sans, port: spec.port };
}

/** Applies a file, often one that was applied before, so that changes are made and taken back. */
export async function applyAFile(client, number, persistently, spec) {
  const { random, guarantees } = world;
  const id = `file-${number}`;
  const sans = random.pick([[], [], ['one.test'], ['two.test']]);
  const store = { ...spec.store, version: random.chance(0.5) ? `${10 + number}` : undefined };
  const port = random.pick([spec.port, spec.port, ...frontPorts]);
  if (number > 1 && random.chance(0.4))
    await persistently(() => client.request(cluster, { id: `r${number}`, kind: 'cluster', finalize: true }));
  const input = {
    spec: { ...spec, sans, port, store },
    id,
    dryRun: false,
    allowDowngrade: false,
    repair: false,
  };
  if (random.chance(0.25)) return applyAsFleet(client, `f${number}`, input.spec, persistently);
  await persistently(async () => {
    guarantees.lastFile = { id, sans, port, action: (await client.ask('apply', input)).action };
  });
}
