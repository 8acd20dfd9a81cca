import { cpSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, vi } from 'vitest';
import { Client } from '../../../shared/client/client.ts';
import { serviceNames } from '../../../shared/contract/subjects.ts';
import { acceptsConnections, findFreePort } from '../../../shared/system/ports.ts';
import { addNode, eventually } from '../cluster.ts';
import { batonPath, Installation, versions } from '../installation.ts';
import { programsOf } from '../programs.ts';
import { Daemon } from './daemon.ts';
import { lineMessage, natsMessage, Tap } from './tap.ts';

export const cluster = 'prod';
export const host = 'here';

/** Both programs then act as one minor, so the cluster can go to and fro, with a backup each time. */
const emulating = [`--emulated-version=${versions.old.match(/\d+\.\d+/)[0]}`];

export const patiently = (check) => vi.waitFor(check, { timeout: 240_000, interval: 100 });

/** A NATS, a scheduler and a host with one cluster. The scheduler and the host each reach NATS through a tap. */
export class Rig {
  baton;
  /** The state directory of the scheduler and of NATS. */
  elsewhere;
  daemons = {};
  taps = {};
  /** The phase of the scheduler's latest event. */
  phase;

  /** `prepare` gets the host's empty state directory, and returns more for the cluster file. */
  async start(prepare = () => ({})) {
    this.baton = new Installation();
    this.elsewhere = new Installation();
    const spec = await prepare(this.baton.layout.root);
    const { baton, elsewhere, daemons, taps } = this;
    const address = { host: '127.0.0.1', port: await findFreePort() };
    const urlOf = ({ port }) => `nats://127.0.0.1:${port}`;
    const config = elsewhere.layout.path('nats.conf');
    const jetstream = { store_dir: elsewhere.layout.root, sync_interval: 'always' };
    writeFileSync(config, JSON.stringify({ listen: `127.0.0.1:${address.port}`, jetstream }));
    const program = (await programsOf('nats-server'))['nats-server'];
    daemons.nats = new Daemon([program, '-c', config], {}, elsewhere.layout.serviceLog('nats'));

    for (const side of ['scheduler', 'host']) taps[side] = await new Tap(address, natsMessage).listen();
    this.#followPhase();
    for (const name of serviceNames) {
      const [{ env, layout }, tap] =
        name === 'roll-scheduler' ? [elsewhere, taps.scheduler] : [baton, taps.host];
      const command = [process.execPath, batonPath, 'service', name];
      daemons[name] = new Daemon(command, { ...env, NATS_URL: urlOf(tap) }, layout.serviceLog(name));
    }
    this.#configure();
    for (const daemon of Object.values(daemons)) daemon.start();
    await patiently(
      async () => (await acceptsConnections(address.port)) || Promise.reject(new Error('no NATS')),
    );
    baton.env.NATS_URL = urlOf(address);
    baton.client = await Client.connect({ url: urlOf(address) });
    await this.allAnswer();

    const args = { apiserver: emulating, controllerManager: emulating, scheduler: emulating };
    await baton.apply({ name: cluster, store: { kind: 'kine' }, front: 'passthrough', args, ...spec });
    // Without a node, a roll has nothing to wait for and does not idle.
    await addNode(baton, cluster, 'node', versions.old);
    await this.#tapRelay();
  }

  #followPhase() {
    this.taps.scheduler.hooks.add(({ sent, subject, body }) => {
      if (sent && subject.startsWith('baton.rolls.event.')) this.phase = body.match(/"phase":"(\w+)"/)[1];
    });
  }

  async #tapRelay() {
    const path = this.baton.layout.relaySocket;
    renameSync(path, `${path}.real`);
    this.taps.relay = await new Tap({ path: `${path}.real` }, lineMessage).listen({ path });
  }

  #configure(bounds = {}) {
    this.bounds = bounds;
    for (const each of [this.baton, this.elsewhere])
      each.configure({ host, bounds: { takeover: '1s', watch: '1s', ...bounds } });
  }

  /** Until the test ends, these replace the default bounds. */
  async shorten(bounds) {
    this.#configure(bounds);
    await Promise.all(['roll-scheduler', 'slot-placer'].map((name) => this.daemons[name].crash()));
    await this.allAnswer();
  }

  /** Leaves the next test a rig without this one's hooks and bounds. */
  async reset() {
    for (const tap of Object.values(this.taps)) tap.hooks.clear();
    this.#followPhase();
    for (const daemon of Object.values(this.daemons)) daemon.start();
    if (Object.keys(this.bounds).length > 0) await this.shorten({});
  }

  allAnswer() {
    return eventually(async () => {
      const pids = (await this.baton.client.services()).map(({ pid }) => pid);
      const silent = serviceNames.filter((name) => !pids.includes(this.daemons[name].pid));
      if (silent.length > 0) throw new Error(`no answer from ${silent.join(', ')}`);
    });
  }

  get record() {
    return this.baton.record(cluster);
  }

  /** The version that is not serving. A roll to it goes through all eight phases. */
  get otherVersion() {
    const { slots, activeSlot } = this.record;
    return slots[activeSlot].spec.version === versions.old ? versions.new : versions.old;
  }

  request(id, fields = {}) {
    return this.baton.client.request(cluster, { id, kind: 'cluster', ...fields });
  }

  /** It asks again and again, since NATS may be away, or lose a subscriber's place. */
  report(id) {
    return patiently(
      async () =>
        (await this.baton.client.findReport(cluster, id)) ??
        Promise.reject(new Error(`roll ${id} has no report, and was last ${this.phase}`)),
    );
  }

  keepLogs() {
    const dir = mkdtempSync(join(tmpdir(), 'baton-chaos-logs-'));
    const filter = (path) =>
      !/\/(pki|postgres|backups|jetstream|relay|run|filler)$|\.(pem|key|kubeconfig)$/.test(path);
    for (const { layout } of [this.baton, this.elsewhere])
      cpSync(layout.root, dir, { recursive: true, filter });
    console.log(`The logs and the record are kept in ${dir}`);
  }

  /** `beforeRemoval` runs when nothing uses the host's directory any more. */
  async destroy(beforeRemoval = () => {}) {
    await this.baton.client?.close();
    await Promise.all(Object.values(this.daemons).map((daemon) => daemon.kill()));
    await this.baton.json('down');
    for (const tap of Object.values(this.taps)) tap.close();
    await beforeRemoval();
    for (const { layout } of [this.baton, this.elsewhere])
      rmSync(layout.root, { recursive: true, force: true });
  }
}

/** One rig for the tests of a file or a suite. */
export function useRig({ prepare, cleanUp } = {}) {
  const rig = new Rig();
  beforeAll(() => rig.start(prepare));
  afterEach(({ task }) => {
    if (task.result?.state === 'fail') rig.keepLogs();
    return rig.reset();
  });
  afterAll(() => rig.destroy(cleanUp));
  return rig;
}
