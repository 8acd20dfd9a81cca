import { config, keepService } from './services.ts';
import { later, living, note, world } from './world/kernel.ts';

export const overtaking = 'a scheduler paused until another has its roll';

const recurring = 'a crash of each scheduler at the same point';

const anyLength = () => world.random.span(50, 45_000);
export const afterAWhile = (end) => {
  const ms = anyLength();
  world.calmAt = Math.max(world.calmAt, world.now + ms);
  later(ms, world.nature, end);
  return ms;
};

export function crash(victim) {
  victim.downMs = world.random.span(50, 20_000);
  world.guarantees.hit(victim);
  victim.kill();
}

/** Returns how long the host stays down. */
function cutPower() {
  const downMs = anyLength();
  for (const each of living(({ host }) => host)) {
    each.downMs = downMs + world.random.between(0, 500);
    world.guarantees.hit(each);
    each.kill();
  }
  world.host.disk.cutPower();
  world.guarantees.reread();
  return downMs;
}

function restartNats(damage) {
  world.nats.stop();
  damage?.(world.nats.jetStream.streams);
  if (damage) world.guarantees.natsLost();
  afterAWhile(() => world.natsHeld || world.nats.start());
}

/** Each is given the process that was about to act. */
export const faults = {
  'a crash before a write or command': crash,
  'a crash after a write or command'(victim) {
    victim.downMs = world.random.span(50, 20_000);
    world.guarantees.hit(victim);
    victim.doomed = true;
  },
  'a pause'(victim) {
    if (victim.name !== 'relay') victim.pausedUntil = world.now + afterAWhile(() => {});
  },
  [overtaking](victim) {
    if (living(({ name }) => name === victim.name).length < 2) keepService(victim.name);
    victim.pausedUntil = world.now + config.bounds.takeover + world.random.between(0, 1000);
  },
  [recurring](victim, what) {
    world.fatal = { what: what.slice(0, 48), left: world.random.between(2, 25) };
    crash(victim);
  },
  'a crash of any process'() {
    const victim = world.random.pick(living(({ name }) => name !== 'world' && name !== 'operator'));
    if (victim) crash(victim);
  },
  'a crash of the newest member'() {
    const victim = living(({ slot }) => slot).at(-1);
    if (victim) crash(victim);
  },
  'lost, late and repeated messages'() {
    const share = () => world.random.pick([0, 0.03, 0.2]);
    world.network.weather = { lost: share(), late: share(), repeated: share() };
    afterAWhile(() => {
      world.network.weather = { lost: 0, late: 0, repeated: 0 };
    });
  },
  'a partition of the host'() {
    world.host.partedUntil = world.now + afterAWhile(() => {});
  },
  'a full disk'() {
    world.host.disk.full = true;
    afterAWhile(() => {
      world.host.disk.full = false;
    });
  },
  'a flush that fails'() {
    world.host.disk.failing = true;
  },
  'a power cut': cutPower,
  'another address for the host, perhaps at a boot'() {
    world.host.addresses = [`10.0.0.${world.random.between(2, 200)}`];
    if (world.random.chance(0.5)) cutPower();
  },
  "a boot with an empty volume, or another cluster's"() {
    const { host, random } = world;
    const downMs = cutPower();
    if (!world.guarantees.record?.createdAt) return;
    host.volume = random.pick([{ hasObjects: false }, { hasObjects: true, mark: 'other prod elsewhere' }]);
    const mendedInMs = downMs + anyLength();
    world.calmAt = Math.max(world.calmAt, world.now + mendedInMs);
    later(mendedInMs, world.nature, () => {
      cutPower();
      host.volume = host.ownVolume;
    });
  },
  'a restart of NATS': () => restartNats(),
  'NATS losing data': () =>
    restartNats((streams) => {
      if (world.random.chance(0.4)) streams.clear();
      for (const stream of streams.values()) stream.loseLast(world.random.pick([0, 1, 2, 8]));
    }),
};

const kinds = [...Object.keys(faults), ...Object.keys(faults).slice(0, 3)];

/** About how often each acts in one roll. */
const effectsPerRoll = {
  'roll-scheduler': 110,
  'slot-placer': 150,
  'front-agent': 5,
  'tenant-watcher': 6,
  relay: 16,
};
const triggers = [
  ...Object.keys(effectsPerRoll),
  'slot-placer',
  'slot-placer',
  'slot-placer',
  'roll-scheduler',
  'roll-scheduler',
];

export function armFaults(rolls, struck) {
  const { random } = world;
  const armed = Array.from({ length: random.between(1, 5) }, () => {
    const kind = random.pick(kinds);
    const name = kind === recurring ? 'roll-scheduler' : random.pick(triggers);
    if (kind === overtaking)
      return { name: 'roll-scheduler', kind, only: '"fence"', left: random.between(1, 9 * rolls) };
    return { name, kind, left: random.between(1, effectsPerRoll[name] * rolls) };
  });
  arm(armed, faults, struck);
}

/** Sets each fault to strike at some service's nth effect from now, and counts in `struck` those that do. */
export function arm(armed, table, struck) {
  world.calmAt = 0;
  world.onEffect = (actor, what) => {
    for (const fault of armed) {
      if (fault.name !== actor.name || (fault.only && !what.includes(fault.only)) || --fault.left !== 0)
        continue;
      note(() => `FAULT ${fault.kind}`);
      struck[fault.kind] = (struck[fault.kind] ?? 0) + 1;
      table[fault.kind](actor, what);
    }
    const { fatal } = world;
    if (fatal && actor.name === 'roll-scheduler' && what.startsWith(fatal.what) && fatal.left-- > 0)
      actor.kill();
  };
}

export function disarmFaults() {
  world.onEffect = () => {};
  world.host.disk.failing = false;
}
