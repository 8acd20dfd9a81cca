// What must hold of a cluster on several hosts, judged from the processes, the disks, the store and the wire.
import { fullReplicas, replicaOn, replicasIn } from '../../../shared/contract/lineup.ts';
import { streams } from '../../../shared/contract/subjects.ts';
import { lineupKey } from '../../../shared/control-plane/lineup.ts';
import { caNames, setOf, stemOf } from '../../../shared/host/keys.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { actsAs, cluster, stored } from '../guarantees.ts';
import { layout } from '../world/host.ts';
import { current, living, note, violate, world } from '../world/kernel.ts';
import { Availability } from './availability.ts';
import { configOf } from './rest.ts';

const minorOf = ({ program }) => Number(program.split('.')[1]);
const hostNamed = (name) => world.hosts.find((each) => each.name === name);
const listed = (names) => `${names.toSorted()}`;

export class Guarantees {
  availability = new Availability();
  /** The one in the store. */
  lineup;
  /** The kind of key that this seed may rotate. */
  keys = world.random.pick(['service-account', 'ca']);
  #reports = [];
  /** By id: the hosts and the version that were asked for. */
  #expected = new Map();
  #revocations = [];

  constructor() {
    const { hosts, nats } = world;
    for (const host of hosts) host.onStart = (member) => member.name === 'server' && this.#started(member);
    nats.onSend = (subject, text) =>
      subject.startsWith('baton.host.') && this.availability.sent(subject, text);
    nats.onRequest = (subject) => {
      if (subject.endsWith('.join')) current.host.hasJoined = true;
      return subject.endsWith('.examine') ? () => this.availability.sample() : undefined;
    };
    world.afterStep = () => {
      const all = stored(streams.reports);
      while (this.#reports.length < all.length) this.#reported(JSON.parse(all[this.#reports.length].text));
    };
  }

  /** A fault is about to kill this process, and lasts until the process is back. */
  hit({ downMs }) {
    world.calmAt = Math.max(world.calmAt, world.now + downMs);
  }

  reports() {
    return this.#reports;
  }

  expect(id, asked) {
    this.#expected.set(id, asked);
  }

  /** The hosts on which the cluster runs before it has a lineup. */
  holders() {
    return world.hosts.filter(({ record }) => record).map(({ name }) => name);
  }

  #serving() {
    return (this.lineup ? replicasIn(this.lineup, 'serving').map(({ host }) => host) : this.holders()).map(
      hostNamed,
    );
  }

  newestVersion() {
    const versions = this.#serving().map(({ record }) => slotOf(record).spec.version);
    return versions.sort((a, b) => a.localeCompare(b, 'en', { numeric: true })).at(-1);
  }

  founded(raft) {
    raft.onChange = (verb, member) => this.availability.changing(verb, member);
  }

  stored(key) {
    if (key !== lineupKey) return;
    const before = this.lineup;
    const parsed = JSON.parse(world.raft.keys.get(key).text);
    this.lineup = parsed.data ?? parsed;
    note(() => `LINEUP ${this.lineup.replicas.map(({ host, state }) => `${host} ${state}`).join(', ')}`);
    if (before && this.lineup.epoch <= before.epoch) violate('an epoch only rises', `${this.lineup.epoch}`);
    for (const host of world.hosts)
      if (replicaOn(this.lineup, host.name)?.state === 'serving') host.hasJoined = false;
  }

  /** A slot-placer has had a consistent answer from its store. */
  read(placer, request) {
    if (request.includes(lineupKey)) placer.wasAllowed = this.#mayServe(placer.host);
  }

  /** A replica that is to catch up may serve once it has been sent another's keys and settings. */
  #mayServe({ name, hasJoined }) {
    const state = this.lineup ? replicaOn(this.lineup, name)?.state : 'serving';
    return state === 'serving' || (hasJoined === true && (state === 'joining' || state === 'behind'));
  }

  stopping(process) {
    if (process.name === 'server') this.availability.stoppingServer(process);
    if (process.name === 'etcd' && world.raft?.voters.includes(process.member))
      this.availability.changing('stop', process.member);
  }

  removing(host, path) {
    const isWithin = ({ file }) => `${file}/`.startsWith(`${path}/`);
    if (host.record?.createdAt && world.raft.voters.some((each) => each.host === host && isWithin(each)))
      violate("a voter's data is never removed", `${path} on ${host.name}`);
  }

  #started(server) {
    const { host } = server;
    const config = host.record.slots[server.slot];
    server.minor = actsAs(config);
    this.availability.started(server);
    if (server.minor > Math.min(...host.objects.minors) + 1)
      violate('no minor meets objects from two minors before', `${server.program} on ${host.name}`);
    // The lineup may have changed since the store's last answer, and the replica then stops at the next.
    if (!this.#mayServe(host) && !current.wasAllowed)
      violate('a replica that is behind or dropped starts no server', host.name);

    const { issuer, accepted } = setOf(config, this.keys);
    const stem = (generation) => stemOf(this.keys === 'ca' ? caNames.client : this.keys, generation);
    const read = (generation) => host.disk.find(layout.pki(cluster, `${stem(generation)}.key`))?.text;
    Object.assign(server, { signs: read(issuer), accepts: accepted.map(read) });
    if (!server.accepts.every(Boolean)) violate('a server has its keys', `${accepted} on ${host.name}`);

    // A server whose member has been removed can never reach the store again.
    const isMember = (each) => world.raft.members.some((member) => member.host === each.host);
    for (const other of living((each) => each.signs && isMember(each))) {
      const pair = `${server.program} on ${host.name}, and ${other.program} on ${other.host.name}`;
      if (Math.abs(minorOf(server) - minorOf(other)) > 1)
        violate('servers are at most one minor apart', pair);
      if (!server.accepts.includes(other.signs) || !other.accepts.includes(server.signs))
        violate("two servers accept each other's tokens", pair);
    }
    if (replicaOn(this.lineup, host.name)?.state !== 'serving') this.#requireRevocations(host);
  }

  /** The operator has been told that a credential is revoked. */
  revoked(file) {
    this.#revocations.push(file);
    for (const host of this.#serving()) this.#requireRevocations(host);
  }

  #requireRevocations({ name, disk }) {
    const missing = this.#revocations.find((file) => !disk.find(layout.pki(cluster, file))?.text);
    if (missing) violate('a revocation is on every replica that serves', `${name} lacks ${missing}`);
  }

  #reported(report) {
    const { id, outcome } = report;
    note(() => `REPORT ${id} ${outcome} ${report.error ?? ''}`);
    if (this.#reports.some((each) => each.id === id)) violate('a request has one report', `${id} has two`);
    this.#reports.push(report);
    const untruth = outcome === 'succeeded' && !/^(create|revoke)-/.test(id) && this.#untruthIn(report);
    if (untruth) violate('a report is true', `${id} has succeeded, and ${untruth}`);
  }

  #untruthIn({ id, action }) {
    const { hosts, version } = this.#expected.get(id) ?? {};
    const serving = this.#serving();
    const present = this.lineup ? fullReplicas(this.lineup).map(({ host }) => host) : this.holders();
    const voters = world.raft.voters.map(({ host }) => host.name);
    if (hosts && [present, voters].some((each) => listed(each) !== listed(hosts)))
      return `the lineup has ${present}, and etcd ${voters}, in place of ${hosts}`;
    const other = version && serving.find(({ record }) => slotOf(record).spec.version !== version);
    if (other) return `${other.name} has ${configOf(other)}, in place of ${version}`;
    const configs = new Set(serving.map(configOf));
    return action !== 'catchUp' && configs.size > 1 && `the replicas differ: ${[...configs].join('; ')}`;
  }

  /** Once all is at rest. */
  judgeReports(accepted) {
    const missing = accepted.find((id) => !this.#reports.some((each) => each.id === id));
    if (missing) violate('a request has one report', `${missing} has none`);
    for (const host of this.#serving()) this.#requireRevocations(host);
  }
}
