// Baton must not be what takes away the quorum or the last server. It can only judge by its last look at the replicas,
// so a step is its fault unless what the step relied on has failed since that look.
import { current, living, violate, world } from '../world/kernel.ts';
import { candidateAmong } from '../world/raft.ts';

/** No step may rest on a look that is older than this. */
const oldestLookMs = 120_000;

/** The commands after which a host's server or its member of etcd may go, or its member may get a vote. */
const decisions = ['claim', 'join', 'promote', 'markBehind', 'leave', 'expel', 'renewStore'];

const isServing = (server) => server.host.reach(server.port) === server && server.host.serves(server.port);

export class Availability {
  /** How many steps have lost the quorum to a fault that struck after the look. */
  races = 0;
  #servers = [];
  /** By a scheduler and a host: when that scheduler last sent the host an `examine`. */
  #lookedAt = new Map();
  /** By call: the host that it is about, when it was last sent, and when the look began that led to it. */
  #calls = new Map();

  sent(subject, text) {
    this.sample();
    const [, , host, , verb] = subject.split('.');
    if (verb !== 'examine' && !decisions.includes(verb)) return;
    const { call, input } = JSON.parse(text).body;
    const looks = this.#lookedAt.get(current) ?? new Map();
    this.#lookedAt.set(current, looks);
    const known = this.#calls.get(call);
    if (known) known.sentAt = world.now;
    else if (verb === 'examine') {
      looks.set(host, world.now);
      this.#calls.set(call, {});
    } else
      this.#calls.set(call, { verb, about: input.host ?? host, sentAt: world.now, looks: new Map(looks) });
  }

  started(server) {
    this.#servers.push(server);
  }

  /** Notes who is able to work. */
  sample() {
    for (const member of world.raft?.members ?? [])
      if (world.raft.isFollowedBy(member)) member.ableAt = world.now;
    for (const server of this.#servers) if (server.alive && isServing(server)) server.ableAt = world.now;
  }

  /** Whether a member or a server was able to work at the look that led to one of these commands about the host. */
  #wasSeenAble({ ableAt, host }, { name }, verbs) {
    const calls = [...this.#calls.values()].filter(
      ({ verb, about }) => about === name && verbs.includes(verb),
    );
    const latest = Math.max(...calls.map(({ sentAt }) => sentAt));
    return calls.some(({ sentAt, looks }) => {
      const lookedAt = Math.max(looks.get(host?.name) ?? 0, sentAt - oldestLookMs);
      return (sentAt === latest || sentAt > world.now - oldestLookMs / 2) && ableAt >= lookedAt;
    });
  }

  /** A member of etcd is about to be removed, promoted or stopped. */
  changing(verb, member) {
    this.sample();
    const { voters } = world.raft;
    const others = voters.filter((each) => each !== member);
    const after = { remove: others, promote: [...others, member], stop: voters }[verb];
    const able = verb === 'promote' ? after : others;
    // A lone member's restart is a change on one host, for which requests wait.
    if (after.length === 1 && verb === 'stop') return;
    if (!candidateAmong(voters) || candidateAmong(after, able)) return;
    const command = { remove: 'expel', promote: 'promote', stop: 'renewStore' }[verb];
    const trusted = able.filter((each) => member.host && this.#wasSeenAble(each, member.host, [command]));
    if (trusted.length > after.length / 2) this.races++;
    else
      violate(
        'no step loses the quorum',
        `${verb} ${member.url}, with the voters ${voters.map(({ host }) => host.name)}`,
      );
  }

  stoppingServer(server) {
    this.sample();
    const { host } = server;
    const hasClients = host.reach(host.record.front.port) === server && host.record.createdAt;
    if (!hasClients || !isServing(server)) return;
    if (living((each) => each.name === 'server' && each !== server && isServing(each)).length > 0) return;
    if (!this.#servers.some((each) => each !== server && this.#wasSeenAble(each, host, decisions)))
      violate('the last server is never stopped', `${server.program} on ${host.name}`);
  }
}
