// What the operator of a cluster on several hosts asks for.
import { fullReplicas } from '../../../shared/contract/lineup.ts';
import { entryFile } from '../../../shared/host/credential-files.ts';
import { cluster } from '../guarantees.ts';
import { pathOf } from '../swaps/kubernetes.ts';
import { advertised } from '../world/host.ts';
import { note, pass, world } from '../world/kernel.ts';
import { lose } from './faults.ts';

const flags = { dryRun: false, allowDowngrade: false, repair: false };

function someOf(names, count) {
  const left = [...names];
  while (left.length > count) left.splice(world.random.between(0, left.length - 1), 1);
  return left;
}

export class Operator {
  file;
  /** The ids that must get a report. */
  accepted = [];
  #client;
  #asked = 0;

  constructor(client, count) {
    this.#client = client;
    this.file = {
      name: cluster,
      hosts: someOf(this.#all, count),
      distribution: 'kubernetes',
      version: 'v1.33.0',
      store: { kind: 'etcd' },
      front: 'terminate',
      port: advertised.port,
    };
  }

  get #all() {
    return world.hosts.map(({ name }) => name);
  }

  /** As `baton status` would show them. */
  get hosts() {
    const { lineup } = world.guarantees;
    return lineup ? fullReplicas(lineup).map(({ host }) => host) : world.guarantees.holders();
  }

  #id(verb) {
    return `${verb}-${++this.#asked}`;
  }

  /** A refusal or a silence is an answer like any other. */
  #ask(verb, input) {
    note(() => `OPERATOR ${verb} ${JSON.stringify(input)}`);
    return this.#client.ask(verb, input).catch((error) => note(() => `OPERATOR hears: ${error.message}`));
  }

  async apply(changes = {}) {
    const id = this.#id('file');
    const version = world.guarantees.newestVersion() ?? this.file.version;
    const spec = { ...this.file, version, ...changes };
    this.file = spec;
    world.guarantees.expect(id, spec);
    const answer = await this.#ask('apply', { id, spec, ...flags });
    if (answer?.action === 'roll') this.accepted.push(id);
    return answer && { id, ...answer };
  }

  async #request(verb, fields) {
    const request = { id: this.#id(verb), kind: 'cluster', watch: '0s', ...fields };
    note(() => `OPERATOR requests ${JSON.stringify(request)}`);
    world.guarantees.expect(request.id, { version: request.version });
    await this.#client.request(cluster, request).then(
      () => this.accepted.push(request.id),
      () => {},
    );
    if (world.random.chance(0.08))
      await pass(world.random.span(10, 3000)).then(() => this.#ask('abort', { cluster, id: request.id }));
  }

  /** Grows, shrinks, or exchanges hosts. */
  changeHosts() {
    const sizes = this.hosts.length > 1 ? [1, 1, 3, 3, 4] : [1, 3, 3];
    return this.apply({ hosts: someOf(this.#all, world.random.pick(sizes)) });
  }

  async move() {
    const { hosts } = this;
    const [from, to] = [hosts, this.#all.filter((each) => !hosts.includes(each))].map(
      (each) => someOf(each, 1)[0],
    );
    if (!to) return this.changeHosts();
    const id = this.#id('move');
    this.file = { ...this.file, hosts: [...hosts.filter((each) => each !== from), to] };
    world.guarantees.expect(id, { hosts: this.file.hosts });
    if (await this.#ask('move', { cluster, id, from, to })) this.accepted.push(id);
  }

  /** One host of the cluster goes away, and stays away for as long as the operator works. */
  loseHost() {
    const chosen = world.random.pick(this.hosts);
    const host = world.hosts.find(({ name }) => name === chosen);
    if (!host || this.hosts.length < 3 || world.hosts.some(({ isLost }) => isLost)) return undefined;
    note(() => `FAULT host ${host.name} is lost`);
    lose(host);
    return host.name;
  }

  replaceHost() {
    const lost = this.loseHost();
    return lost ? this.apply({ hosts: this.#all.filter((each) => each !== lost) }) : this.changeHosts();
  }

  /** By mistake, the file keeps only a host that is down. */
  shrinkToLostHost() {
    const lost = this.loseHost();
    return lost ? this.apply({ hosts: [lost] }) : this.changeHosts();
  }

  /** Now and then the program is broken on one host. */
  upgrade(minors = world.random.pick([0, 0, 1, 1, 2])) {
    const { random, guarantees } = world;
    const minor = Math.min(35, Number(guarantees.newestVersion().split('.')[1]) + minors);
    const version = `v1.${minor}.${this.#asked + 1}`;
    if (random.chance(0.15)) random.pick(world.hosts).flaws.set(pathOf(version, 'server'), 'exits');
    if (minors < 2 && random.chance(0.25)) return this.apply({ version });
    const via = minors === 2 ? [`v1.${minor - 1}.${this.#asked + 1}`] : undefined;
    return this.#request('upgrade', {
      version,
      via,
      reversible: (minors === 1 && random.chance(0.5)) || undefined,
    });
  }

  /** Each member of etcd restarts in turn. */
  changeQuota() {
    return this.apply({ storeQuota: `${this.#asked + 2}Gi` });
  }

  rollBack() {
    return this.#request('rollback', { rollback: true });
  }

  finalize() {
    return this.#request('finalize', { finalize: true });
  }

  async rotate(finish = false) {
    const id = this.#id('rotate');
    const input = { cluster, id, of: world.guarantees.keys, finish, now: true, force: true, watch: '0s' };
    if (await this.#ask('rotate', input)) this.accepted.push(id);
  }

  finishRotation() {
    return this.rotate(true);
  }

  async revoke() {
    const id = `${++this.#asked}`.padStart(16, '0');
    if (await this.#ask('revoke', { cluster, ids: [id], unlisted: true }))
      world.guarantees.revoked(entryFile('revoked', id));
  }
}

/** Each is what one seed's operator does, in order. */
export const plans = [
  ...[['changeHosts'], ['changeHosts'], ['move'], ['replaceHost'], ['upgrade'], ['changeQuota'], ['revoke']],
  ['shrinkToLostHost'],
  ['changeHosts', 'changeHosts'],
  ['changeHosts', 'upgrade'],
  ['move', 'finalize'],
  ['upgrade', 'rollBack'],
  ['upgrade', 'finalize'],
  ['upgrade', 'upgrade'],
  ['upgrade', 'move'],
  ['revoke', 'changeHosts'],
  ['rotate', 'finishRotation'],
  ['rotate', 'move'],
  ['loseHost', 'changeHosts'],
  ['changeHosts', 'revoke'],
  ['loseHost', 'changeQuota'],
  ['loseHost', 'move'],
  ['loseHost', 'upgrade'],
  ['loseHost', 'upgrade', 'upgrade'],
  ['loseHost', 'revoke'],
];
