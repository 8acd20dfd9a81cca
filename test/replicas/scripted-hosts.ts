// The scheduler's machine against scripted hosts, which keep a lineup as the real ones do.

import { advance, goOn, phaseOf, resume } from '../../services/roll-scheduler/operations/machine.ts';
import { rollState } from '../../services/roll-scheduler/operations/state.ts';
import { steer } from '../../services/roll-scheduler/operations/steer.ts';
import { hostVerbs } from '../../shared/contract/host.ts';
import { operationFor } from '../../shared/contract/operation.ts';
import { bounds, endingOf, fails, healthyHost, iso, planOf, start } from '../rolls/support.ts';

export const spec = {
  name: 'prod',
  distribution: 'kubernetes',
  version: 'v1.36.1',
  store: { kind: 'etcd' },
  front: 'terminate',
};

export const request = (fields = {}) => operationFor({ id: 'r1', kind: 'cluster', ...fields });

export const applying = (changes) => ({
  ...request(),
  file: { spec: { ...spec, ...changes }, generation: 2, allowDowngrade: false },
});

export const seatOf = (host) => ({
  host,
  hostname: host,
  address: `192.0.2.${host.charCodeAt(0)}`,
  port: 6443,
  key: `key of ${host}`,
});

export class Hosts {
  now = start;
  sent = [];
  down = new Set();
  /** By `verb host`: a failure, or a function that may give one in place of the usual answer. */
  faults = {};
  /** Whose controllers lead. */
  leader = 'a';

  constructor(hosts, runs = spec) {
    this.replicas = Object.fromEntries(hosts.map((host) => [host, { runs: { spec: runs, keys: 0 } }]));
    this.voters = [...hosts];
    const replicas = hosts.map((host, since) => ({ ...seatOf(host), state: 'serving', since }));
    if (hosts.length > 1) this.lineup = { id: 'id', epoch: 10, replicas };
  }

  get states() {
    return Object.fromEntries(this.lineup.replicas.map(({ host, state }) => [host, state]));
  }

  get versions() {
    return Object.values(this.replicas).map(({ runs }) => runs.spec.version);
  }

  /** The commands with those verbs, each with the host that it is about. */
  log(...verbs) {
    return this.sent
      .filter(({ verb }) => verbs.includes(verb))
      .map(({ verb, host, input }) => `${verb} ${input.seat?.host ?? input.host ?? host}`);
  }

  begin(operation, host = 'a') {
    this.roll = { cluster: 'prod', host, operation, position: { step: 'queued' }, findings: {} };
    return this.takeOver();
  }

  takeOver() {
    const stored = rollState.parse(JSON.parse(JSON.stringify(this.roll)));
    return Object.assign(this, resume(stored, { now: this.now, bounds }));
  }

  hear(host, service, verb, unchecked) {
    const input = hostVerbs[service][verb].input.parse(unchecked);
    this.sent.push({ host, verb, input });
    if (this.down.has(host)) return fails('Unreachable', `slot-placer on host ${host} does not answer`);
    const fault = this.faults[`${verb} ${host}`];
    return (typeof fault === 'function' ? fault(input) : fault) ?? this.#answer(host, verb, input);
  }

  /** Gives the orders before each command, as the queue does. */
  step() {
    const world = { now: this.now, bounds };
    const turned = this.orders && steer(this.roll, this.orders, world);
    if (turned?.position.step === 'queued') return Object.assign(this, { roll: turned, command: undefined });
    if (turned) return Object.assign(this, { command: undefined }, goOn(turned, world));
    const { host = this.roll.host, service, verb, input, delayMs } = this.command;
    this.now += 100 + delayMs;
    const output = this.hear(host, service, verb, input);
    const result = output.ok === false ? output : { ok: true, output };
    return Object.assign(this, { command: undefined }, advance(this.roll, result, { now: this.now, bounds }));
  }

  until(isThere) {
    while (!isThere(this)) {
      if (!this.command || this.sent.length > 5000) throw new Error(`it is stuck at ${phaseOf(this.roll)}`);
      this.step();
    }
    return this;
  }

  untilNext(verb, host) {
    return this.until(({ command, roll }) => command?.verb === verb && (command.host ?? roll.host) === host);
  }

  report() {
    return JSON.parse(
      JSON.stringify(this.until(({ roll }) => roll.position.step === 'done').roll.position.report),
    );
  }

  run(operation, host) {
    return this.begin(operation, host).report();
  }

  #amend(epoch, host, state, seat) {
    if (epoch !== (this.lineup?.epoch ?? 0)) return fails('Fenced');
    const { replicas } = this.lineup;
    const entry = { ...replicas.find((each) => each.host === host), ...seat, state };
    const others = replicas.filter((each) => each.host !== host);
    this.lineup = { id: 'id', epoch: epoch + 1, replicas: state ? [...others, entry] : others };
    return this.lineup;
  }

  #examine(host, { runs, changedAt, isStopped, hasCrashed, quota = 2 }) {
    if (isStopped) return fails('ClusterDeleted');
    const isEtcd = runs.spec.store.kind === 'etcd';
    const living = this.voters.filter((each) => !this.down.has(each) && !this.replicas[each].isStopped);
    const hasStore = !isEtcd || (living.includes(host) && 2 * living.length > this.voters.length);
    return {
      lineup: this.lineup,
      hasStore,
      runsEtcd: isEtcd && !hasCrashed,
      problem: hasStore && (!this.lineup || this.states[host] === 'serving') ? undefined : 'no server',
      etcd: isEtcd
        ? {
            voters: [...this.voters],
            learners: [],
            leader: this.leader,
            version: 'v3.6.0',
            quotaBytes: quota,
          }
        : undefined,
      version: runs.spec.version,
      essence: JSON.stringify(runs),
      changedAt,
      policy: '',
      credentials: '',
      leads: host === this.leader,
    };
  }

  #plan(replica, { id, operation }) {
    const { runs, previous } = replica;
    const { kind, file, target, parcel } = operation;
    if (kind === 'finalize') return fails('WrongPhase', 'there is nothing to finalize');
    if (kind === 'rollback' && !previous) return fails('NoWayBack');
    const changedAt = iso(this.now);
    const version = target?.acrossMinors
      ? runs.spec.version.replace(/\.(\d+)\./, (_, minor) => `.${Number(minor) + 1}.`)
      : (target?.version?.replace(/^1\.\d+$/, 'v$&.7') ?? runs.spec.version);
    const forward = {
      spec: { ...(file?.spec ?? runs.spec), version },
      keys: runs.keys + Number(kind === 'rotate'),
    };
    replica.next =
      kind === 'match' ? JSON.parse(parcel) : { runs: kind === 'rollback' ? previous : forward, changedAt };
    replica.planned = id;
    const rotation =
      kind === 'rotate' ? { of: 'ca', stage: runs.keys === 0 ? 'accept' : 'issue' } : undefined;
    return planOf(runs.spec.version, replica.next.runs.spec.version, { rotation });
  }

  #answer(host, verb, input) {
    const replica = this.replicas[host];
    if (verb === 'offer') return seatOf(host);
    if (verb === 'reach') return [];
    if (verb === 'room') return { availableBytes: 0, clusters: [] };
    if (verb === 'join') this.replicas[host] = JSON.parse(input.parcel);
    if (verb === 'join') return {};
    if (!replica) return fails('UnknownCluster');
    switch (verb) {
      case 'examine':
        return this.#examine(host, replica);
      case 'describe':
        return { spec: replica.runs.spec, id: 'id', front: { port: 6443 }, lineup: this.lineup };
      case 'claim':
        if (!input.forReplica && this.lineup?.replicas.length > 1)
          return { known: false, lineup: this.lineup };
        return { fence: 1, known: replica.planned === input.id };
      case 'plan':
        return this.#plan(replica, input);
      case 'inspect':
        return { ...healthyHost.inspect, kubelets: [], nodes: 0 };
      case 'retire':
        if (replica.next)
          Object.assign(replica, { previous: replica.runs }, replica.next, { next: undefined });
        return endingOf('succeeded');
      case 'restore':
        return endingOf('succeeded', undefined, { restored: input.backup });
      case 'vitals':
        return { restarted: [], complaints: [] };
      case 'pack':
        return { parcel: JSON.stringify({ runs: replica.runs, changedAt: replica.changedAt }) };
      case 'admit':
        this.lineup ??= { id: 'id', epoch: 0, replicas: [{ ...input.own, state: 'serving', since: 0 }] };
        return this.#amend(input.epoch, input.seat.host, 'joining', {
          ...input.seat,
          since: input.epoch + 1,
        });
      case 'promote':
        this.voters = [...new Set([...this.voters, input.host])];
        return {};
      case 'serve':
        return this.#amend(this.lineup.epoch, host, 'serving');
      case 'markBehind':
        return this.#amend(input.epoch, input.host, 'behind');
      case 'leave':
        return this.#amend(input.epoch, host, 'leaving');
      case 'expel':
        if (input.epoch === this.lineup.epoch)
          this.voters = this.voters.filter((each) => each !== input.host);
        return this.#amend(input.epoch, input.host, input.keepsFront ? 'former' : undefined);
      case 'rebuild':
        for (const other of this.voters.filter((each) => each !== host))
          this.#amend(this.lineup.epoch, other);
        this.voters = [host];
        return { revision: 7, dropped: ['b', 'c'] };
      case 'renewStore':
        replica.quota = Number.parseInt(input.storeQuota, 10);
        return {};
      case 'create':
      case 'delete':
        replica.isStopped = verb === 'delete';
        return {};
      default: {
        const usual = healthyHost[verb] ?? {};
        return typeof usual === 'function' ? usual(input, this) : usual;
      }
    }
  }
}
