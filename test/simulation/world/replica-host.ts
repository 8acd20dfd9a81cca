// One of several hosts. Its server's store is its own member of etcd, and its front answers the other hosts.
import { namespacesPrefix } from '../../../shared/control-plane/stores/contents.ts';
import { isDiverted } from '../../../shared/host/record.ts';
import { actAsEtcd } from './etcd.ts';
import { Host, layout } from './host.ts';
import { living, world } from './kernel.ts';

const recordFile = layout.record('prod');

export class ReplicaHost extends Host {
  /** The record on its disk. */
  record;
  /** By another host: until when the two cannot reach each other. */
  cutUntil = new Map();

  /** `data` has what the servers of all hosts share. */
  constructor(name, address, data) {
    super();
    Object.assign(this, data, { name, addresses: [address], cramped: false });
    if (world.random.chance(0.2)) this.clockOffsetMs = world.random.between(-20_000, 20_000);
    this.disk.onReplace = (path, { written }) => {
      if (path === recordFile) this.record = written.value;
    };
    this.disk.onRemove = (path) => {
      world.guarantees.removing(this, path);
      if (path === recordFile) this.record = undefined;
    };
  }

  get front() {
    return this.record.front;
  }

  powerOff() {
    this.isOff = true;
    for (const each of living(({ host }) => host === this)) each.kill();
    this.disk.cutPower();
    const text = this.disk.find(recordFile)?.text;
    this.record = text && JSON.parse(text);
  }

  boot() {
    this.isOff = false;
    for (const start of this.onBoot.splice(0)) start();
  }

  /** The host at the address, unless it is silent. */
  hostAt(address) {
    const other = world.hosts.find(({ addresses }) => addresses[0] === address);
    const isSilent =
      !other || other.isOff || world.now < Math.max(other.frozenUntil, this.cutUntil.get(other) ?? 0);
    return isSilent ? undefined : other;
  }

  /** The process at which a connection from this host ends. */
  connect(address, port) {
    return this.hostAt(address)?.reach(port);
  }

  databaseBehind(port) {
    const server = this.reach(port);
    const etcd = server?.name === 'server' ? this.reach(server.dials) : undefined;
    return etcd?.isReady && !etcd.member.isLearner && world.raft.isFollowedBy(etcd.member) ? etcd : undefined;
  }

  exec(child, unit) {
    if (child.name === 'etcd')
      return actAsEtcd(child, unit.args, world.random.between(20, this.slow ? 1500 : 90));
    if (child.name === 'server') world.raft.put(namespacesPrefix, 'default');
    super.exec(child, unit);
  }

  signal(target, signal) {
    if (target.alive) world.guarantees.stopping(target);
    super.signal(target, signal);
  }

  /** No terminator runs, so the host answers in its place. */
  answer(port, method, path, body) {
    if (path.startsWith('/health?')) return this.reach(port) && [this.reach(port).isReady ? 200 : 503, {}];
    if (path.startsWith('/baton/') && this.listeners.get(port)?.name !== 'relay') return undefined;
    if (path === '/baton/lineup') return this.record?.replica ? [200, this.record.replica.lineup] : [404, {}];
    if (path === '/baton/healthz') return [this.serves(port) && !isDiverted(this.record) ? 200 : 503, {}];
    if (path === '/version' && this.serves(port))
      return [200, { major: '1', minor: `${this.reach(port).minor}` }];
    return super.answer(port, method, path, body);
  }
}
