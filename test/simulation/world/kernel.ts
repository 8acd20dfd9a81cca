// The clock and the processes. Each event belongs to one process, and all that follows from it
// without waiting runs before the next, so whatever code runs knows whose it is.
import { Agenda } from './agenda.ts';
import { Random } from './random.ts';

export const epoch = Date.UTC(2030, 0, 1);

/** The run under way. */
export let world;
/** The process whose code is running. */
export let current;
export let pid;

export class Process {
  alive = true;
  /** It dies at the end of this event, or at its next effect. */
  doomed = false;
  onDeath = [];

  /** A process with a `host` shares that host's fate. */
  constructor(name, host = undefined) {
    this.name = name;
    this.host = host;
    this.pausedUntil = host?.frozenUntil ?? 0;
    this.clockOffsetMs = host?.clockOffsetMs ?? 0;
    this.pid = world.processes.length + 1;
    world.processes.push(this);
  }

  kill() {
    if (!this.alive) return;
    this.alive = false;
    note(() => `${this.name}.${this.pid} is dead`);
    for (const each of this.onDeath) each();
  }
}

export const living = (test) => world.processes.filter((each) => each.alive && test(each));
/** The machine whose disk and ports the running code sees. */
export const here = () => current.host ?? world.host;
export const processWith = (id) => world.processes[id - 1];

export function begin(seed, trace) {
  world = {
    seed,
    random: new Random(seed),
    now: 0,
    agenda: new Agenda(),
    processes: [],
    steps: 0,
    trace,
    onEffect() {},
    afterStep() {},
  };
  world.nature = new Process('world');
  current = world.nature;
}

export function note(line) {
  world.trace?.(`${(world.now / 1000).toFixed(3).padStart(8)} ${current.name}.${current.pid}: ${line()}`);
}

export function violate(guarantee, detail) {
  note(() => `VIOLATION ${guarantee}: ${detail}`);
  world.violation ??= { guarantee, detail };
}

export function later(ms, owner, run) {
  const event = { time: world.now + ms, order: 0, owner, run };
  world.agenda.add(event);
  return event;
}

export const pass = (ms) => new Promise((resolve) => later(ms, current, resolve));

/** Called before anything that another process could notice. A fault may strike here, and the dead get no further. */
export function effect(what) {
  if (current.doomed) current.kill();
  if (current.alive) world.onEffect(current, what);
  if (!current.alive) throw new Error('dead');

  note(() => what);
}

/** What Node would end a process for. */
export function uncaught(error) {
  if (current.alive && !current.doomed)
    violate('no service crashes by itself', `${current.name}: ${error?.stack ?? error}`);
}

function step() {
  for (;;) {
    const event = world.agenda.take();
    if (!event.run || !event.owner.alive) continue;
    if (event.owner.pausedUntil > event.time) {
      event.time = event.owner.pausedUntil;
      world.agenda.add(event);
      continue;
    }
    world.now = event.time;
    world.steps++;
    current = event.owner;
    pid = current.pid;
    try {
      return event.run();
    } catch (error) {
      return uncaught(error);
    }
  }
}

/** Runs events until `script` has ended or a guarantee is broken. */
export function run(script) {
  let ended = false;
  later(0, world.nature, () =>
    script().then(() => {
      ended = true;
    }),
  );
  return new Promise((resolve) => {
    // Node runs all promise callbacks between two immediates, and a batch of those is cheaper than a turn each.
    let [waiting, over] = [0, false];
    function turn() {
      if (over) return;
      if (current.doomed) current.kill();
      world.afterStep();
      over = ended || world.violation !== undefined;
      if (over) return resolve();
      step();
      if (--waiting === 0) refill();
    }
    function refill() {
      for (; waiting < 64; waiting++) setImmediate(turn);
    }
    refill();
  });
}
