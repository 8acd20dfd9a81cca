// What must hold, judged from the processes, the disk and the wire, and never from what a service believes.

import { streams } from '../../shared/contract/subjects.ts';
import { storeDirOf } from '../../shared/host/record/store-dirs.ts';
import { KeyGuarantees } from './keys.ts';
import { advertised, frontPorts, layout, portOf } from './world/host.ts';
import { epoch, living, violate, world } from './world/kernel.ts';

export const cluster = 'prod';

const minorOf = ({ program }) => program.split('.')[1];
const names = (processes) => processes.map(({ name, pid }) => `${name}.${pid}`).join(' ');
const idOf = ({ text, seq, at }) => JSON.parse(text).id ?? `invalid-${seq}-${at.toString(36)}`;
export const stored = (stream) => world.nats.jetStream.streams.get(stream)?.messages ?? [];

/** The request that a roll on the host belongs to. */
const requestOf = (id) => id.replace(/--\d+$/, '');
export const actsAs = ({ spec, emulates }) => Number((emulates ?? spec.version).split('.')[1]);

const opensAfterMs = 60_000;
export const windows = [
  { from: new Date(epoch + opensAfterMs).toISOString().slice(11, 16), to: '23:00', timeZone: 'UTC' },
];

export class Guarantees {
  hasWindows = false;
  /** The requests that the operator has tried to promote, and the fleets that were started and perhaps paused. */
  promoted = new Set();
  fleets = [];
  paused = [];
  /** The last file that was applied: the id of its call, what that answered, and its `sans`. */
  lastFile;
  #loaded = new Set();
  keys = new KeyGuarantees();
  record;
  /** Files that were in the cluster's directory before it was created. */
  usersFiles = [];
  natsLostData = false;
  /** The requests that had been delivered when NATS lost data. Their queue entry or report may be gone. */
  #forfeit = new Set();
  /** The rolls that had reached the host when NATS lost data. */
  #forgettable = new Set();
  /** The servers that a record has named as the active one. */
  #named = new Set();
  #commits = [];
  /** Whether the front need not serve: at first, and after a fault in what carries requests. */
  #excused = true;
  #controllers = [];
  /** The highest minor that clients have reached since the data was last restored. */
  #reachedMinor = 0;
  #acknowledged = 0;

  /** The ports that clients have been told of since the last finalize. */
  #promised = new Set();

  get port() {
    return this.record?.front?.port ?? advertised.port;
  }

  constructor() {
    const { host, nats } = world;
    host.disk.onReplace = (path, { written }) =>
      path === layout.record(cluster) && this.#recorded(written.value);
    host.disk.onRemove = (path) => {
      this.#removing(path);
      // The store's files are not on the simulated disk. They go when a first start is undone, as the slots do.
      if (path === layout.cluster(cluster, 'slots'))
        Object.assign(host.ownVolume, { mark: undefined, hasObjects: false });
    };
    host.onStart = (member) => this.#started(member);
    nats.onRequest = (subject, text) =>
      subject.startsWith('baton.host.') && this.#commanded(subject, JSON.parse(text).body);
    world.afterStep = () => this.#check();
  }

  /** A fault is about to kill this process. */
  hit({ name, slot }) {
    const serving = [this.record?.activeSlot, world.host.reach(this.port)?.slot];
    if (name === 'relay' || name === 'database' || (name !== 'controller' && slot && serving.includes(slot)))
      this.#excused = true;
  }

  natsLost() {
    this.natsLostData = true;
    for (const roll of [this.record?.roll, ...(this.record?.recentRolls ?? [])])
      this.#forgettable.add(roll && requestOf(roll.id));
    const { messages = [], consumer } = world.nats.jetStream.streams.get(streams.requests) ?? {};
    for (const message of messages.slice(0, consumer?.delivered)) this.#forfeit.add(message);
  }

  /** The store's data is about to be replaced. */
  loading() {
    const { roll, restoring } = this.record;
    const servers = living(({ name }) => name === 'server');
    if (servers.length > 0) violate('nothing serves during a restore', names(servers));
    const saved = world.host.disk.find(`${restoring.saved}/dump`)?.flushedText;
    if (world.host.volume.isOwn && !saved?.startsWith(`the data after ${world.host.life} starts`))
      violate('a restore saves the present state first', `${roll.id} saved ${restoring.saved}`);
    this.keys.loading();
    this.#loaded.add(roll.id);
    this.#reachedMinor = 0;
  }

  /** No operator of the simulation asks for anything to be deleted. */
  #removing(path) {
    const backups = layout.cluster(cluster, 'backups');
    const served = this.record?.createdAt
      ? [
          layout.pki(cluster, 'server-ca.crt'),
          layout.record(cluster),
          layout.cluster(cluster, storeDirOf(this.record, 'database')),
        ]
      : [];
    const lost = [...this.usersFiles, ...served].find((file) => `${file}/`.startsWith(`${path}/`));
    if (lost || path.startsWith(backups)) violate('only what was made is removed', lost ?? path);
  }

  /** A repair skips the checks, and `force` passes them. A finalize has had its checks in the upgrade that it ends. */
  #isUnchecked(roll) {
    const asked = stored(streams.requests).map(({ text }) => JSON.parse(text));
    return (
      this.natsLostData ||
      roll.target.finalize ||
      asked.some(({ id, repair, force }) => id === requestOf(roll.id) && (repair || force))
    );
  }

  #askedFor(id) {
    // Of two requests with one id either may be the one that ran, if NATS lost the first.
    const asked = stored(streams.requests)
      .map(({ text }) => JSON.parse(text))
      .filter((each) => each.id === requestOf(id));
    return this.natsLostData || this.promoted.has(requestOf(id)) ? undefined : asked[0];
  }

  #committed(roll, record) {
    const oldest = Math.min(...world.host.objects.minors);
    // A roll that stays in a minor is not to blame for the repair that entered it unchecked.
    const entersMinor = actsAs(record.slots[roll.to]) > actsAs(record.slots[roll.from]);
    if (entersMinor && actsAs(record.slots[roll.to]) > oldest + 1 && !this.#isUnchecked(roll))
      violate('no minor meets objects from two minors before', `${roll.id} meets those of 1.${oldest}`);
    if (actsAs(record.slots[roll.to]) < actsAs(record.slots[roll.from]))
      violate('no minor goes down without a restore', roll.id);
    if (this.#askedFor(roll.id)?.pause && !roll.target.rollback)
      violate('a paused roll waits to be promoted', roll.id);
  }

  /** After a power cut. What had not reached the disk never happened. */
  reread() {
    const text = world.host.disk.find(layout.record(cluster))?.text;
    if (text === '') return violate('a record survives a power cut', 'it is empty');
    this.record = text && JSON.parse(text);
    const { roll, activeSlot, formerFronts = [] } = this.record || {};
    for (const each of this.#promised)
      if (!formerFronts.some(({ port }) => port === each)) this.#promised.delete(each);
    if (roll && activeSlot !== roll.to && !roll.findings.persistedAt)
      this.#commits = this.#commits.filter((id) => id !== roll.id);
  }

  #check() {
    const { host } = world;
    const serves = host.serves(this.port);
    if (this.record?.restoring) this.#excused = true;
    else if (serves && this.#excused && this.#hasRecovered()) this.#excused = false;
    if (!serves && !this.#excused)
      violate('the front serves', `it leads to ${host.reach(this.port)?.name ?? 'nothing'}`);

    // A client writes at every step at which it can.
    const { name, dir } = host.databaseBehind(this.port) ?? {};
    if (name === 'database') {
      const found = host.writes.get(dir) ?? 0;
      if (found !== this.#acknowledged)
        violate('no acknowledged write is lost', `${dir} has ${found} of ${this.#acknowledged}`);
      host.writes.set(dir, ++this.#acknowledged);
    }

    const closed = serves && !this.#excused && [...this.#promised].find((port) => !host.serves(port));
    if (closed) violate('a former port serves until a finalize', `port ${closed} does not`);
    const behindFront = host.reach(this.port);
    if (behindFront && behindFront.slot !== this.record?.activeSlot && !this.#named.has(behindFront.pid))
      violate(
        'the front follows the record',
        `it leads to slot ${behindFront.slot}, which no record has named`,
      );

    if (serves && behindFront.minor < this.#reachedMinor)
      violate('no minor goes down without a restore', `the front leads to ${behindFront.program}`);
    if (serves) this.#reachedMinor = behindFront.minor;

    let leaders = 0;
    for (const { alive, leads } of this.#controllers) if (alive && leads) leaders++;
    if (leaders > 1) violate('a lease has one live leader', names(living(({ leads }) => leads)));
  }

  #hasRecovered() {
    const { state, activeSlot, members } = this.record ?? {};
    if (state !== 'running' || world.host.reach(this.port).slot !== activeSlot) return false;
    return members.every(
      ({ slot = activeSlot, role, ready }) => slot !== activeSlot || role === 'controller' || ready,
    );
  }

  #started(member) {
    if (member.name === 'controller') this.#controllers.push(member);
    if (member.name !== 'server') return;
    this.keys.started(member, this.record);
    member.minor = actsAs(this.record.slots[member.slot]);
    if (!world.host.volume.isOwn)
      violate('a server runs only on its own store', JSON.stringify(world.host.volume));
    const { roll } = this.record;
    const asked = roll?.to === member.slot && this.#askedFor(roll.id);
    // A scheduler's clock may be 20 s ahead.
    if (
      asked &&
      this.hasWindows &&
      world.now < opensAfterMs - 20_000 &&
      !asked.now &&
      !asked.repair &&
      !roll.target.rollback
    )
      violate('a roll keeps to its window', roll.id);
    if (
      roll?.to === member.slot &&
      minorOf(member) !== this.record.slots[roll.from].spec.version.split('.')[1]
    ) {
      if (!world.host.disk.find(`${roll.findings.backup}/dump`)?.flushedText)
        violate('a new minor starts only after a backup', member.program);
    }
  }

  #recorded(record) {
    const before = this.record;
    this.record = record;
    const server = record.members.find(({ role, slot }) => role === 'server' && slot === record.activeSlot);
    if (server) this.#named.add(server.instance.pid);
    if (!before) return;
    if (record.roll?.target?.finalize && record.activeSlot === record.roll.to) this.#promised.clear();
    else if (record.front.port !== before.front.port) this.#promised.add(before.front.port);
    if (record.fence < before.fence) violate('a fence only rises', `${before.fence} became ${record.fence}`);

    const { roll } = before;
    if (record.activeSlot !== before.activeSlot && record.activeSlot === roll?.to) {
      if (this.#commits.includes(roll.id)) violate('no roll runs twice', roll.id);
      this.#commits.push(roll.id);
      this.#committed(roll, record);
    }
    if (!roll || roll.stage === 'claimed' || record.roll?.id === roll.id) return;
    if (record.recentRolls.at(-1)?.id !== roll.id)
      violate('a cluster has one roll at a time', `${record.roll?.id} displaced ${roll.id}`);
    const left = living(({ slot }) => slot && slot !== record.activeSlot);
    if (left.length > 0) violate('a roll leaves one slot', `${roll.id} left ${names(left)}`);
  }

  #seenCalls = new Set();

  #commanded(subject, { call, input }) {
    if (this.#seenCalls.has(call)) return undefined;
    this.#seenCalls.add(call);
    // Anyone may ask how a roll ended.
    if (!(input.fence < this.record?.fence) || this.#endingOf(input.id)) return undefined;
    const { fence } = this.record;
    return (answer) => {
      if (JSON.parse(answer).failure?.code !== 'Fenced' && this.record.fence >= fence)
        violate(
          'a scheduler that has lost a roll can do nothing',
          `${subject} with fence ${input.fence}, at ${fence}: ${answer}`,
        );
    };
  }

  #endingOf(id) {
    return this.record?.recentRolls.find((each) => each.id === id)?.ending;
  }

  /** What is still amiss on the host, which must come to rest without NATS too. */
  unsettledHost() {
    const { record } = this;
    if (record?.state !== 'running') return `the cluster is ${record?.state}`;
    if (record.restoring) return `a restore is ${record.restoring.stage}`;
    if (record.storeChange) return 'a change of store has not ended';
    if (world.host.databaseBehind(this.port)?.holder) return 'the bridge holds';
    if (record.roll && record.roll.stage !== 'claimed')
      return `roll ${record.roll.id} is ${record.roll.stage}`;
    if (!world.host.serves(this.port)) return 'the front does not serve';
    if (world.host.reach(this.port).slot !== record.activeSlot) return 'the front is on the other slot';

    const members = living(({ program }) => program);
    const recorded = record.members.map(({ name, instance }) => ({ name, pid: instance.pid }));
    if (names(members) !== names(recorded.sort((a, b) => a.pid - b.pid)))
      return `${names(members)} run, and the record has ${names(recorded)}`;
    if (
      members.length !== (record.slots[record.activeSlot].bridged ? 5 : 4) ||
      !record.members.every(({ ready }) => ready)
    )
      return `only ${names(members)} run, or not all are ready`;
    if (!members.some(({ leads }) => leads)) return 'no controller leads';
    const { spec, emulates } = record.slots[record.activeSlot];
    const { addresses, objects } = world.host;
    if (!spec.advertiseAddress && !addresses.includes(record.front.advertiseAddress))
      return `it advertises ${record.front.advertiseAddress}, which the host has lost`;
    if (!emulates && objects.minors.some((minor) => minor !== actsAs({ spec })))
      return `its objects are stored as in ${objects.minors}`;
    const ports = [record.front, ...(record.formerFronts ?? [])].map(({ port }) => port);
    const wrong = frontPorts.find((port) => world.host.serves(port) !== ports.includes(port));
    if (wrong) return `port ${wrong} does not follow the record`;
    const stray = [...world.host.relay.routes.values()].find(
      ({ config }) => !world.host.listeners.has(portOf(config.backend)),
    );
    return stray && `the relay still has the route ${stray.config.route}`;
  }

  /** The first stored request that has no report, or queue that is not empty. */
  unsettledRequests() {
    const reported = this.reports().map(({ id }) => id);
    const waiting = stored(streams.requests).find(
      (each) => !this.#forfeit.has(each) && !reported.includes(idOf(each)),
    );
    if (waiting) return `${waiting.text} has no report`;
    const fleets = world.nats.jetStream.streams.get('BATON_FLEETS');
    // After a loss of data, a fleet may be paused again although it was resumed.
    const fleet = fleets
      ?.subjects()
      .find((id) => fleets.last(id).text && !(this.natsLostData && JSON.parse(fleets.last(id).text).paused));
    if (fleet) return `fleet ${fleet} has not ended`;
    const queue = world.nats.jetStream.streams.get('BATON_QUEUES')?.last(cluster)?.text;
    if (queue && JSON.parse(queue).entries.length > 0) return `the queue holds ${queue}`;
    return world.nats.jetStream.streams.get('BATON_CLUSTERS')?.last(cluster)?.text
      ? undefined
      : 'the index lacks the cluster';
  }

  reports() {
    return stored(streams.reports).map(({ text }) => JSON.parse(text));
  }

  #judgeFiles(reports) {
    if (!this.lastFile) return;
    const { id, action, sans, port, fleet } = this.lastFile;
    const summary =
      fleet && stored(streams.fleetReports).find(({ subject }) => subject.endsWith(`.${fleet}`));
    const { state = 'succeeded', errorCode } = summary ? JSON.parse(summary.text).clusters[0] : {};
    if (errorCode === 'Superseded') violate('the last file is what serves', `fleet ${fleet} was superseded`);
    if (state !== 'succeeded') return;
    const report = reports.find((each) => each.id === id);
    if (action === 'roll' && !report) violate('a request has one report', `${id} has none`);
    if (report?.errorCode === 'Superseded') violate('the last file is what serves', `${id} was superseded`);
    // A roll that has ended as `failed` may still be finished by its host.
    if ((report && report.outcome !== 'succeeded') || reports.some(({ outcome }) => outcome === 'failed'))
      return;
    if (this.port !== port)
      violate('the last file is what serves', `${id} has port ${port}, and the cluster ${this.port}`);
    const serving = this.record.slots[this.record.activeSlot].spec.sans ?? [];
    if (`${serving}` !== `${sans}`)
      violate('the last file is what serves', `${id} has [${sans}], and the cluster [${serving}]`);
  }

  /** Once all is at rest. */
  judgeReports() {
    const reports = this.reports();
    for (const { id, outcome: whole, legs, action, withoutRoll } of reports) {
      if (reports.filter((each) => each.id === id).length > 1) violate('a request has one report', id);
      // None of these is a roll on the host.
      if (action === 'create' || action === 'revoke' || withoutRoll) continue;
      // `failed` is the report that says that the host could not be heard.
      const turns = this.record.recentRolls.filter((each) => requestOf(each.id) === id);
      const moved = (each) => each === 'succeeded' || each === 'failed';
      // The last of several may have been called off before it reached the host.
      const earlier = legs?.slice(0, -1).filter((leg) => moved(leg.outcome)).length ?? 0;
      const happened =
        turns.filter(({ ending }) => moved(ending.outcome))[earlier]?.ending.outcome ?? 'refused';
      // A report of several rolls is about the last. `rolledBack` then says that the roll which undid another succeeded.
      const outcome = whole !== 'failed' && legs ? legs.at(-1).outcome : whole;
      if (
        legs &&
        whole === 'rolledBack' &&
        legs.at(-1).action === 'rollback' &&
        legs.at(-1).toVersion !== legs.at(-2).fromVersion
      )
        violate('a report is true', `${id} is reported as rolled back, to ${legs.at(-1).toVersion}`);
      if (
        action === 'restore' &&
        whole !== 'failed' &&
        !this.natsLostData &&
        this.#loaded.has(id) !== (whole === 'succeeded')
      )
        violate('a report is true', `${id} is reported as ${whole}`);
      // A roll that NATS has forgotten is refused like any other, if its host cannot be asked.
      const excused =
        outcome === 'failed' ||
        (outcome === 'refused' && this.#forgettable.has(id)) ||
        (this.natsLostData && turns.length > 1);
      if (!excused && (outcome === 'succeeded' ? happened !== outcome : moved(happened)))
        violate('a report is true', `${id} is reported as ${outcome}, and was ${happened}`);
    }
    if (this.natsLostData) return;
    this.#judgeFiles(reports);
    this.keys.judge(reports, world.host.reach(this.port));
    for (const id of this.fleets) {
      const summaries = stored(streams.fleetReports).filter(({ subject }) => subject.endsWith(`.${id}`));
      if (summaries.length !== 1) violate('a fleet has one report', `${id} has ${summaries.length}`);
    }
    const unasked = reports.find(
      ({ id: own, takenId: id = own }) =>
        !/^(create|file|restore|revoke|rotate|fleet\d*)-/.test(id) &&
        !stored(streams.requests).map(idOf).includes(id),
    );
    if (unasked) violate('a request has one report', `${unasked.id} answers none`);
    const asked = stored(streams.requests).map(({ text }) => JSON.parse(text));
    const turns = this.#commits
      .map((id) => asked.findIndex((each) => each.id === requestOf(id)))
      .filter((turn) => turn >= 0 && !asked[turn].repair && !asked[turn].rollback);
    if (turns.some((turn, index) => turn < turns[index - 1]))
      violate('requests run in order', this.#commits.join(' '));
  }
}
