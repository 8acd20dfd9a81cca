// An etcd cluster, as far as its membership decides who can read and write. It has one copy of the data.
// Unlike etcd, it makes any change of members that it is asked for, so only Baton protects its quorum.
import { world } from './kernel.ts';

const isUp = ({ process }) =>
  process?.alive === true && process.pausedUntil <= world.now && process.host.reach(process.port) === process;

/** Whether a connection from one member arrives at the other's process, through the other's relay. */
const dials = (from, to) => from.host.connect(to.address, to.peerPort) === to.process;

/** One connection is enough, since Raft's messages then pass in both directions. */
export const areLinked = (a, b) => isUp(a) && (a === b || (isUp(b) && (dials(a, b) || dials(b, a))));

/** The first of these voters that could lead them, if only the `able` ones took part. */
export function candidateAmong(voters, able = voters) {
  return able.find((each) => able.filter((other) => areLinked(each, other)).length > voters.length / 2);
}

export class Raft {
  /** Each has an `id`, a peer's `url`, `isLearner`, and once it has started, its `host` and its `process`. */
  members = [];
  /** By id, including those that have been removed. */
  everyMember = new Map();
  keys = new Map();
  revision = 1;
  /** Called before a member is removed or promoted. */
  onChange = () => {};
  #leader;
  #electionAt;

  get voters() {
    return this.members.filter(({ isLearner }) => !isLearner);
  }

  /** A new leader takes a moment, from when someone first misses it. */
  get leader() {
    const { voters } = this;
    const backers = voters.includes(this.#leader) && voters.filter((each) => areLinked(this.#leader, each));
    if (backers && backers.length > voters.length / 2) return this.#leader;
    this.#leader = undefined;
    const candidate = candidateAmong(voters);
    if (!candidate) {
      this.lead(undefined);
      return undefined;
    }
    this.#electionAt ??= world.now + (voters.length > 1 ? world.random.between(0, 2000) : 0);
    if (world.now >= this.#electionAt) this.lead(candidate);
    return this.#leader;
  }

  lead(member) {
    [this.#leader, this.#electionAt] = [member, undefined];
  }

  /** Whether the member hears from a leader. If so, it has heard of every change of members. */
  isFollowedBy(member) {
    const { leader } = this;
    if (!leader || !this.members.includes(member) || !areLinked(member, leader)) return false;
    Object.assign(member, { knows: this.members, hasCaughtUp: member.copiedAt <= world.now });
    return true;
  }

  add(url, isLearner) {
    const member = { id: this.everyMember.size + 1, isLearner };
    this.everyMember.set(member.id, member);
    this.#change([...this.members, member]);
    this.move(member, url);
    return member;
  }

  move(member, url) {
    const [, address, port] = /\/\/(.*):(\d+)/.exec(url);
    Object.assign(member, { url, address, peerPort: Number(port) });
  }

  promote(member) {
    this.onChange('promote', member);
    member.isLearner = false;
  }

  remove(member) {
    this.onChange('remove', member);
    this.#change(this.members.filter((each) => each !== member));
  }

  #change(members) {
    const told = this.members.filter((each) => this.isFollowedBy(each));
    this.members = members;
    for (const each of told) each.knows = members;
  }

  put(key, text) {
    this.keys.set(key, { text, revision: ++this.revision });
  }
}
