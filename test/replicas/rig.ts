import { cpSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect } from 'vitest';
import { findRecord } from '../../shared/host/record.ts';
import { ApiError } from '../../shared/kube/api.ts';
import { TestHost } from '../support/host/host.ts';
import { HostedInstallation } from '../support/host/installation.ts';
import { whyNoHost } from '../support/host/requirements.ts';
import { programsOf } from '../support/programs.ts';
import { endpointOf } from '../support/remote-load.ts';
import { until } from '../support/until.ts';
import { startAgent } from './agent.ts';
import { tailsOf } from './logs.ts';
import { freezerDir, Machine, startHub } from './machine.ts';
import { startPostgresOn } from './postgres.ts';

export const three = ['a', 'b', 'c'];
export const obstacle = whyNoHost() ?? (freezerDir() ? undefined : 'a test host needs the cgroup freezer');

const hubAddress = '198.18.0.1';
export const addressOf = (host) => `198.18.0.${11 + 'abcd'.indexOf(host)}`;

/**
 * A hub with NATS, the scheduler, the operator's `desk` and the test's clients, and hosts on the hub's bridge.
 * It has one cluster at a time, which is the one that `create` made last.
 */
export class Rig {
  machines = {};
  /** The cluster's file, as it was last applied. */
  spec;
  #clusters = 0;
  #hasNats = false;

  async start({ hosts = three, databases = [] }) {
    const hub = await startHub(hubAddress);
    Object.assign(this, { hub, desk: new HostedInstallation(hub), scheduler: new HostedInstallation(hub) });
    // Every host allows the files and the programs in these directories.
    Object.assign(this, { fileDir: join(hub.dir, 'files'), programDir: join(hub.dir, 'programs') });
    for (const dir of [this.fileDir, this.programDir]) mkdirSync(dir);

    const logins = join(hub.dir, 'nats');
    this.desk.env.BATON_NATS_LOGIN = join(logins, 'operator-admin');
    const natsFlags = ['--url', `tls://${hubAddress}:4222`, '--out', logins, '--host', ...hosts];
    const nats = this.desk.json('nats-config', ...natsFlags).then(() => this.startNats());
    const install = async (baton, login, config) => {
      await nats;
      baton.configure({ bounds: { watch: '0s' }, ...config });
      cpSync(join(logins, login), baton.layout.path('nats-login'), { recursive: true });
      await baton.up();
    };
    const startHost = async (name) => {
      const machine = new Machine(hub, await TestHost.start(name), name, addressOf(name));
      this.machines[name] = machine;
      await machine.plugIn();
      await install(machine.baton, `host-${name}`, {
        fileDirs: [this.fileDir],
        programDirs: [this.programDir],
      });
    };
    [this.agent, this.postgres] = await Promise.all([
      startAgent((...command) => hub.run(...command)),
      databases.length > 0 ? startPostgresOn(hub, hubAddress, databases) : undefined,
      install(this.scheduler, 'scheduler'),
      ...hosts.map(startHost),
    ]);
  }

  async destroy() {
    await this.agent?.stop();
    await Promise.all(Object.values(this.machines).map((machine) => machine.destroy()));
    await this.hub?.destroy();
    for (const baton of [this.desk, this.scheduler]) await baton?.destroy();
    if (this.postgres) rmSync(this.postgres.dir, { recursive: true });
  }

  logs() {
    const hosts = Object.values(this.machines).map(({ name, baton }) => tailsOf(name, baton.layout));
    return [this.hub.logs(10), tailsOf('scheduler', this.scheduler.layout), ...hosts].join('\n');
  }

  async startNats() {
    const { 'nats-server': program } = await programsOf('nats-server');
    const [dir, log] = [join(this.hub.dir, 'nats', 'server'), join(this.hub.dir, 'nats.log')];
    rmSync(log, { force: true });
    this.hub.daemon('nats', 'sh', ['-c', 'cd "$0" && echo $$ >pid && exec "$1" -c nats.conf', dir, program]);
    await until(() => expect(readFileSync(log, 'utf8')).toContain('Server is ready'));
    this.#hasNats = true;
  }

  async stopNats() {
    this.#hasNats = false;
    await this.hub.run('sh', ['-c', 'kill -KILL $(cat "$0")', join(this.hub.dir, 'nats', 'server', 'pid')]);
  }

  kill = (host) => this.machines[host].kill();
  /** Without NATS, `baton up` starts the services and then waits in vain for their answers, so it is not awaited. */
  boot = async (host) => {
    const { baton } = this.machines[host];
    if (this.#hasNats) await baton.up();
    else void baton.run('up', '--detach', ...baton.upFlags);
  };
  freeze = (host) => this.machines[host].freeze();
  thaw = (host) => this.machines[host].thaw();
  cut = (host) => this.machines[host].cut();
  mend = (host) => this.machines[host].mend();

  get cluster() {
    return this.spec.name;
  }

  /** Creates a cluster, in place of the one before. */
  async create(fields) {
    if (this.spec) await this.desk.json('delete', this.cluster, '--purge', '--yes');
    const number = ++this.#clusters;
    this.spec = { name: `prod-${number}`, port: 6440 + number, bindAddress: '0.0.0.0' };
    await this.apply(fields);
    await this.logIn();
  }

  /** Applies the cluster's file with some fields changed. */
  async apply(fields, ...flags) {
    const result = await this.desk.apply({ ...this.spec, ...fields }, ...flags);
    Object.assign(this.spec, fields);
    return result;
  }

  /** All that `apply` prints as it refuses the cluster's file with some fields changed. */
  refusal(fields) {
    return this.desk.refusal('apply', '-f', this.desk.file({ ...this.spec, ...fields }));
  }

  /** Takes a new admin's credential for the clients that start from now on. */
  async logIn() {
    this.credential = endpointOf(await this.desk.json('kubeconfig', this.cluster));
  }

  endpoint(host, credential = this.credential) {
    return { ...credential, host: addressOf(host), port: this.spec.port };
  }

  /** One request from the hub to a host's front, on a connection of its own. Returns its status and its body. */
  fetch(host, path, { credential, ...options } = {}) {
    return this.agent.call('fetch', this.endpoint(host, credential), path, options);
  }

  /** The same, for a request that must succeed. Returns its JSON. */
  async ask(host, path, options) {
    const { status, body } = await this.fetch(host, path, options);
    if (status >= 300) throw new ApiError(status, path, body);
    return JSON.parse(body);
  }

  recordOf(host, cluster = this.cluster) {
    return findRecord(this.machines[host].baton.layout, cluster);
  }

  /** The state of each replica, by host, as one host has it. */
  lineupAt(host) {
    const { replicas } = this.recordOf(host).replica.lineup;
    return Object.fromEntries(replicas.map(({ host, state }) => [host, state]));
  }

  /** The version of each host's active slot. */
  versionsOn(hosts) {
    return hosts
      .map((host) => this.recordOf(host))
      .map(({ slots, activeSlot }) => slots[activeSlot].spec.version);
  }

  /** The addresses in the `kubernetes` endpoint. */
  async endpointsAt(host) {
    const slice = await this.ask(
      host,
      '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes',
    );
    return slice.endpoints.flatMap(({ addresses }) => addresses).sort();
  }

  /** Waits until these hosts, and no others, serve and are in the endpoint. It needs no NATS. */
  serving(hosts) {
    const check = async () => {
      for (const host of hosts) {
        const states = Object.entries(this.lineupAt(host)).filter(([, state]) => state !== 'former');
        expect(states.sort()).toEqual(hosts.map((each) => [each, 'serving']));
        expect(this.recordOf(host).members.filter(({ ready }) => !ready)).toEqual([]);
        expect(await this.fetch(host, '/baton/healthz')).toMatchObject({ status: 200 });
        expect(await this.endpointsAt(host)).toEqual(hosts.map(addressOf));
      }
    };
    return until(check, { timeout: 120_000, interval: 500 });
  }
}

/** A rig for the tests of a suite. `databases` are made in a Postgres of the user's. */
export function useRig(options = {}) {
  const rig = new Rig();
  beforeAll(() => rig.start(options));
  beforeEach(({ onTestFailed }) => onTestFailed(() => console.error(rig.logs())));
  afterAll(() => rig.destroy());
  return rig;
}
