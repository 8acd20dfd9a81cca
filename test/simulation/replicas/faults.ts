// The faults of a cluster on several hosts: those that hit one process or NATS, and those that hit a whole host.
import { afterAWhile, arm, crash, faults as onOneHost, overtaking } from '../faults.ts';
import { living, world } from '../world/kernel.ts';

/** As often the host that is about to act as any other. */
const hostNear = ({ host }) => (host && world.random.chance(0.5) ? host : world.random.pick(world.hosts));

function cutOff(host, others, until) {
  for (const other of others.filter((each) => each !== host)) {
    const end = Math.max(until, host.cutUntil.get(other) ?? 0);
    host.cutUntil.set(other, end);
    other.cutUntil.set(host, end);
  }
}

/** Until `findAgain`. A host that is only cut off goes on running what it has. */
export function lose(host) {
  host.isLost = true;
  if (world.random.chance(0.6)) return host.powerOff();
  host.partedUntil = Number.POSITIVE_INFINITY;
  cutOff(host, world.hosts, host.partedUntil);
}

export function findAgain(host) {
  Object.assign(host, { isLost: false, partedUntil: 0 });
  host.cutUntil.clear();
  for (const other of world.hosts) other.cutUntil.delete(host);
  host.boot();
}

const forAWhile = () => world.now + afterAWhile(() => {});

const shared = [
  'a crash before a write or command',
  'a crash after a write or command',
  'a pause',
  'a crash of any process',
  'lost, late and repeated messages',
  'a restart of NATS',
];

const faults = {
  ...Object.fromEntries(shared.map((kind) => [kind, onOneHost[kind]])),
  [overtaking](victim) {
    onOneHost[overtaking](victim);
    world.calmAt = Math.max(world.calmAt, victim.pausedUntil);
  },
  'a crash of a member of etcd'(actor) {
    const host = hostNear(actor);
    living((each) => each.host === host && each.name === 'etcd').forEach(crash);
  },
  'a host that loses power'(actor) {
    const host = hostNear(actor);
    if (host.isOff) return;
    host.powerOff();
    afterAWhile(() => host.isLost || host.boot());
  },
  'a host that freezes'(actor) {
    const host = hostNear(actor);
    host.frozenUntil = Math.max(host.frozenUntil, forAWhile());
    for (const each of living((process) => process.host === host))
      each.pausedUntil = Math.max(each.pausedUntil, host.frozenUntil);
  },
  'a host cut off from NATS'(actor) {
    const host = hostNear(actor);
    host.partedUntil = Math.max(host.partedUntil, forAWhile());
  },
  'a host cut off from the other hosts': (actor) => cutOff(hostNear(actor), world.hosts, forAWhile()),
  'a host cut off from one other': (actor) =>
    cutOff(hostNear(actor), [world.random.pick(world.hosts)], forAWhile()),
  'a host cut off from everything'(actor) {
    const host = hostNear(actor);
    const until = forAWhile();
    host.partedUntil = Math.max(host.partedUntil, until);
    cutOff(host, world.hosts, until);
  },
  'a full disk'(actor) {
    const { disk } = hostNear(actor);
    disk.full = true;
    afterAWhile(() => {
      disk.full = false;
    });
  },
};

const kinds = [...Object.keys(faults), ...shared.slice(0, 2), 'a host that loses power'];

/** About how often each acts in one operation, on all hosts together. */
const effectsPerOperation = { 'roll-scheduler': 300, 'slot-placer': 400 };

export function armFaults(operations, struck) {
  const { random } = world;
  const armed = Array.from({ length: random.between(1, 4) }, () => {
    const kind = random.pick(kinds);
    const name = kind === overtaking ? 'roll-scheduler' : random.pick(Object.keys(effectsPerOperation));
    return { name, kind, left: random.between(1, effectsPerOperation[name] * operations) };
  });
  arm(armed, faults, struck);
}
