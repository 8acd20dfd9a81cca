import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { stringify } from 'yaml';
import { busAddress } from '../../shared/bus/address.ts';
import { Client } from '../../shared/client/client.ts';
import { frontEndpoint } from '../../shared/host/access.ts';
import { Layout } from '../../shared/host/layout.ts';
import { ownProcesses } from '../../shared/host/processes.ts';
import { readRecord } from '../../shared/host/record.ts';
import { RelayClient } from '../../shared/host/relay/client.ts';
import { Api, using } from '../../shared/kube/api.ts';
import { awaitExit, signalProcess } from '../../shared/system/signals.ts';
import { toolSettings } from '../../shared/tools/index.ts';
import { startKeeper } from './keeper.ts';

export const versions = { old: 'v1.33.4', new: 'v1.34.3' };
export const oldestVersion = 'v1.32.3';
export const batonPath = fileURLToPath(new URL('../../dist/baton.js', import.meta.url));

let rolls = 0;

/** A real installation in a temporary state directory, driven through the built command line. */
export class Installation {
  layout = new Layout(mkdtempSync(join(tmpdir(), 'baton-test-')));
  relay = new RelayClient(this.layout.relaySocket);
  env = { BATON_STATE_DIR: this.layout.root, BATON_CACHE_DIR: toolSettings().cacheDir, NATS_URL: undefined };
  /** More for execa, such as another user's ids. */
  options = {};
  program = batonPath;
  node = process.execPath;
  /** What a test kills stays dead, unless it empties this. */
  upFlags = ['--no-restart'];
  client;
  #dismissKeeper;

  static async start(config = {}) {
    const installation = new Installation();
    installation.configure(config);
    await installation.up();
    return installation;
  }

  configure(config) {
    writeFileSync(this.layout.path('config.yaml'), stringify(config));
  }

  /** Runs a command, whatever its exit code. */
  run(...args) {
    this.#dismissKeeper ??= startKeeper(this.layout.root, batonPath);
    return execa(this.node, [this.program, ...args], {
      env: this.env,
      stdin: 'ignore',
      all: true,
      reject: false,
      ...this.options,
    });
  }

  /** Runs a command that must succeed, and returns its JSON. */
  async json(...args) {
    const { exitCode, stdout, stderr } = await this.run(...args, '--json');
    if (exitCode !== 0)
      throw new Error(`baton ${args.join(' ')} exited with ${exitCode}:\n${stdout}\n${stderr}`);
    return JSON.parse(stdout);
  }

  /** Runs a command that must fail, and returns all that it printed. */
  async refusal(...args) {
    const { exitCode, all } = await this.run(...args);
    if (exitCode === 0) throw new Error(`baton ${args.join(' ')} succeeded:\n${all}`);
    return all;
  }

  async up() {
    await this.json('up', '--detach', ...this.upFlags);
    await this.client?.close();
    this.client = await Client.connect(busAddress(this.layout, 'operator', {}));
  }

  async destroy() {
    await this.client?.close();
    await this.json('down');
    this.#dismissKeeper?.();
    rmSync(this.layout.root, { recursive: true, force: true });
  }

  /** Writes a cluster file, and returns its path. */
  file(spec) {
    const path = this.layout.path(`${spec.name}.yaml`);
    const defaults = {
      distribution: 'kubernetes',
      version: versions.old,
      store: { kind: 'etcd' },
      bindAddress: '127.0.0.1',
    };
    writeFileSync(path, stringify({ ...defaults, ...spec }));
    return path;
  }

  apply(spec, ...flags) {
    return this.json('apply', '-f', this.file(spec), ...flags);
  }

  /** Publishes a request. `onEvent` sees each of the roll's events. */
  async roll(cluster, fields = {}, onEvent = () => {}) {
    const request = { id: `roll-${++rolls}`, kind: 'cluster', ...fields };
    await this.client.request(cluster, request);
    return this.client.follow(cluster, request.id, onEvent);
  }

  record(cluster) {
    return readRecord(this.layout, cluster);
  }

  status(cluster) {
    return this.client.ask('status', { cluster });
  }

  member(cluster, name, slot = this.record(cluster).activeSlot) {
    return this.record(cluster).members.find((each) => each.name === name && (each.slot ?? slot) === slot);
  }

  endpoint(cluster) {
    return frontEndpoint(this.layout, this.record(cluster));
  }

  /** One request through the front, on a connection of its own. */
  kube(cluster, path, options = {}) {
    return using(new Api(this.endpoint(cluster)), (api) => api.json(path, options));
  }

  processes(...names) {
    return ownProcesses(this.layout).filter(({ name }) => names.includes(name));
  }

  /** Kills some of Baton's own processes, as a crash would. */
  async kill(...names) {
    await Promise.all(this.processes(...names).map((each) => awaitExit(each, 0)));
  }

  signal(name, signal) {
    for (const each of this.processes(name)) signalProcess(each, signal);
  }
}
