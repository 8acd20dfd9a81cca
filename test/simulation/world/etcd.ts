// The program etcd: how a member starts and exits, and the calls of its protocol that Baton makes.
import { valueIn } from '../../../shared/contract/flags.ts';
import { encode, fieldOf, numberOf } from '../../../shared/kube/protobuf.ts';
import { syncPath } from '../../../shared/system/files.ts';
import { later, note, pass, violate, world } from './kernel.ts';
import { areLinked, Raft } from './raft.ts';

const answerMs = 5000;
const lookMs = 500;

const portIn = (url) => Number(url.slice(url.lastIndexOf(':') + 1));

/** The member that a process without data becomes. */
function enrol({ host }, flag) {
  const url = flag('initial-advertise-peer-urls');
  if (flag('initial-cluster-state') !== 'existing') {
    if (world.hosts.some(({ record }) => record?.createdAt)) violate('a cluster has one etcd', host.name);
    world.raft = new Raft();
    world.guarantees.founded(world.raft);
    return world.raft.add(url, false);
  }
  const { members } = world.raft;
  const asked = members.find(
    (each) =>
      !each.isLearner && each.process?.isReady && host.connect(each.address, each.peerPort) === each.process,
  );
  if (!asked) throw new Error('cannot fetch cluster info from peer urls');
  world.raft.isFollowedBy(asked);
  const given = flag('initial-cluster')
    .replace(/[\w-]+=/g, '')
    .split(',');
  const known = asked.knows.map((each) => each.url);
  if (`${given.sort()}` !== `${known.sort()}`) throw new Error(`error validating peerURLs ${known}`);
  const member = asked.knows.find((each) => each.url === url);
  if (member.hasCaughtUp) throw new Error('tocommit is out of range: was the raft log lost?');
  return member;
}

function start(etcd, flag) {
  const { host } = etcd;
  const dir = `${flag('data-dir')}/member/snap`;
  const file = `${dir}/db`;
  let member = world.raft?.everyMember.get(Number(host.disk.find(file)?.text));
  if (!member) {
    member = enrol(etcd, flag);
    host.disk.makeDirectory(dir);
    host.disk.write(file, `${member.id}`);
    for (const path of [file, dir]) syncPath(path);
    Object.assign(member, { host, file, copiedAt: world.now + world.random.span(1, 2000) });
  }
  if (!host.listen(etcd.port, etcd) || !host.listen(portIn(flag('listen-peer-urls')), etcd))
    throw new Error('address already in use');
  member.process = etcd;
  etcd.member = member;
}

/** It takes calls once it has found a leader. A member that has been removed exits when another tells it so. */
function keepInTouch(etcd) {
  const { raft } = world;
  const { member } = etcd;
  const isRemoved = !raft.members.includes(member);
  if (isRemoved && raft.members.some((each) => areLinked(member, each))) return etcd.kill();
  if (raft.isFollowedBy(member)) etcd.isReady = true;
  if (isRemoved || !etcd.isReady || !member.hasCaughtUp) later(lookMs, etcd, () => keepInTouch(etcd));
}

export function actAsEtcd(etcd, args, startMs) {
  const flag = (name) => valueIn(args, name);
  etcd.port = portIn(flag('listen-client-urls'));
  later(startMs, etcd, () => {
    try {
      start(etcd, flag);
    } catch (error) {
      note(() => `exits: ${error.message}`);
      return etcd.kill();
    }
    keepInTouch(etcd);
  });
}

function memberIn(request) {
  const found = world.raft.members.find(({ id }) => id === numberOf(request, 1));
  if (!found) throw new Error('member not found');
  return found;
}

/** These need a leader. Each gives the fields of its answer. */
const consistent = {
  'KV/Range'(raft, request) {
    const found = raft.keys.get(`${fieldOf(request, 1)}`);
    return found && { 2: encode({ 3: found.revision, 5: found.text }) };
  },
  'KV/Txn'(raft, request) {
    const put = fieldOf(fieldOf(request, 2), 2);
    const key = `${fieldOf(put, 1)}`;
    if ((raft.keys.get(key)?.revision ?? 0) !== numberOf(fieldOf(request, 1), 6)) return;
    raft.put(key, `${fieldOf(put, 2)}`);
    world.guarantees.stored(key);
    return { 2: 1 };
  },
  'Cluster/MemberAdd'(raft, request) {
    const url = `${fieldOf(request, 1)}`;
    if (raft.members.some((each) => each.url === url)) throw new Error('Peer URLs already exists');
    if (raft.members.some(({ isLearner }) => isLearner)) throw new Error('too many learner members');
    raft.add(url, numberOf(request, 2) === 1);
  },
  'Cluster/MemberUpdate': (raft, request) => raft.move(memberIn(request), `${fieldOf(request, 2)}`),
  'Cluster/MemberPromote'(raft, request) {
    const member = memberIn(request);
    if (!member.hasCaughtUp)
      throw new Error('can only promote a learner member which is in sync with leader');
    raft.promote(member);
  },
  'Cluster/MemberRemove'(raft, request) {
    const member = memberIn(request);
    raft.remove(member);
    if (member.process)
      later(world.random.between(1, 300), member.process, () => keepInTouch(member.process));
  },
  'Maintenance/MoveLeader'(raft, request, own) {
    const heir = memberIn(request);
    if (raft.leader !== own) throw new Error('not leader');
    if (heir.isLearner || !areLinked(own, heir)) throw new Error('the transfer has timed out');
    raft.lead(heir);
  },
};

/** A member answers these by itself, from what it has last heard. */
const local = {
  'Maintenance/Status': (raft, own) => encode({ 4: raft.isFollowedBy(own) ? raft.leader.id : 0 }),
  'Maintenance/Alarm': () => encode({}),
  'Cluster/MemberList'(raft, own) {
    raft.isFollowedBy(own);
    const entries = own.knows.map(({ id, url, isLearner }) => ({
      2: encode({ 1: id, 3: url, 5: Number(isLearner) }),
    }));
    return Buffer.concat([{ 1: encode({ 2: own.id }) }, ...entries].map(encode));
  },
};

export async function callEtcd(etcd, method, request) {
  const { raft } = world;
  const { member } = etcd;
  const canAnswer = () =>
    etcd.isReady && etcd.pausedUntil <= world.now && (local[method] || raft.isFollowedBy(member));
  for (const deadline = world.now + answerMs; !canAnswer(); await pass(lookMs))
    if (!etcd.alive || world.now >= deadline) throw new Error(`etcd did not answer ${method}`);
  if (member.isLearner && method !== 'Maintenance/Status') throw new Error('rpc not supported for learner');
  if (local[method]) return local[method](raft, member);
  const answer = encode(consistent[method](raft, request, member) ?? {});
  await pass(world.random.between(0, 3));
  // The change has been made all the same.
  if (!etcd.alive) throw new Error(`etcd did not answer ${method}`);
  return answer;
}
