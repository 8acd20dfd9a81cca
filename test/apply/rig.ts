// The real command line, scheduler and NATS, with simulated hosts.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { stringify } from 'yaml';
import { Bus } from '../../shared/bus/connection.ts';
import { Client } from '../../shared/client/client.ts';
import { findFreePort, loopback } from '../../shared/system/ports.ts';
import { lastingProblem } from '../../shared/system/time.ts';
import { recordOn, simulateKeepingHost } from '../bench/simulated-hosts.ts';
import { batonPath } from '../support/installation.ts';
import { startNats } from '../support/nats.ts';

const hosts = ['north', 'south', 'east'];

export const specOf = (name, fields = {}) => ({
  name,
  distribution: 'kubernetes',
  version: 'v1.33.4',
  store: { kind: 'etcd' },
  ...fields,
});

export const namesOf = (prefix, count) => Array.from({ length: count }, (_, at) => `${prefix}-${at + 1}`);

/** Flags with which a fleet roll has no soak, and only one wave after its canary. */
export const allAtOnce = ['--wave-size=1000', '--max-parallel=10', '--max-per-host=10', '--soak=0s'];

export class Rig {
  dir = mkdtempSync(join(tmpdir(), 'baton-apply-'));
  /** What the hosts have, by cluster. */
  records = new Map();
  /** The hosts call this before they describe, vet, place or delete a cluster. */
  before = () => {};

  static async start() {
    const rig = new Rig();
    const port = await findFreePort();
    rig.stopNats = await startNats(join(rig.dir, 'nats'), port, { jetstream: { store_dir: 'data' } });
    const address = { url: `nats://${loopback}:${port}` };
    rig.env = { NATS_URL: address.url, BATON_STATE_DIR: join(rig.dir, 'state') };
    [rig.bus, rig.client] = [await Bus.connect(address, 'hosts'), await Client.connect(address)];
    for (const host of hosts)
      await simulateKeepingHost(rig.bus, host, rig.records, (...call) => rig.before(...call));
    await rig.startScheduler();
    return rig;
  }

  async startScheduler() {
    this.scheduler = this.run(['service', 'roll-scheduler'], { stdio: 'ignore' });
    const problem = await lastingProblem(() => this.client.ask('list', {}).then(() => undefined), 60_000);
    if (problem) throw new Error(problem);
  }

  async killScheduler() {
    this.scheduler.kill('SIGKILL');
    await this.scheduler;
  }

  run(args, options = {}) {
    return execa(process.execPath, [batonPath, ...args], {
      env: this.env,
      cwd: this.dir,
      reject: false,
      ...options,
    });
  }

  /** The exit code and the results of `baton apply --json`. */
  async apply(path, ...flags) {
    const { exitCode, stdout, stderr } = await this.run(['apply', '-f', path, '--json', ...flags]);
    return { exitCode, stderr, results: JSON.parse(stdout) };
  }

  /** Has the hosts run these clusters already, which is much quicker than creating hundreds. */
  own(specs) {
    for (const spec of specs) {
      const { size } = this.records;
      this.records.set(spec.name, recordOn(hosts[size % hosts.length], spec, 20_000 + size));
    }
  }

  /** Makes the directory hold one file for each spec, and no other. */
  write(name, specs) {
    rmSync(join(this.dir, name), { recursive: true, force: true });
    mkdirSync(join(this.dir, name));
    for (const spec of specs) writeFileSync(join(this.dir, name, `${spec.name}.yaml`), stringify(spec));
    return name;
  }

  /** The subject of each request that anyone makes during `work`: of the scheduler, of a host, or of JetStream. */
  async requestsDuring(work) {
    const seen = [];
    const stop = this.bus.listen('>', undefined, ({ subject, reply }) => {
      // What JetStream delivers has a reply subject too, for its acknowledgement.
      if (reply && !reply.startsWith('$JS.') && /^(baton\.(api|host|rolls)|\$JS\.API|\$KV)\./.test(subject))
        seen.push(subject);
    });
    await this.bus.confirmSubscriptions();
    await work();
    await this.bus.confirmSubscriptions();
    stop();
    return seen;
  }

  async destroy() {
    await this.killScheduler();
    await Promise.all([this.bus.close(), this.client.close()]);
    await this.stopNats();
    rmSync(this.dir, { recursive: true });
  }
}
