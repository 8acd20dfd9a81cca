// The host's ports, and the programs that Baton starts on it.

import { startRelay } from '../../../services/front-agent/relay/relay.ts';
import { Layout } from '../../../shared/host/layout.ts';
import { actAsBridge } from './bridge.ts';
import { Disk } from './disk.ts';
import { current, later, Process, world } from './kernel.ts';
import { Objects } from './objects.ts';
import { Secret } from './secret.ts';

export const layout = new Layout('/state');
export const advertised = { address: '192.0.2.1', port: 6443 };
/** The ports that a cluster file may name. */
export const frontPorts = [advertised.port, 7443, 8443];

const lease = { retryMs: 2000, renewMs: 10_000, expiryMs: 15_000 };

export const portOf = (backend) => Number(backend?.slice(backend.indexOf(':') + 1));

export class Host {
  name = 'here';
  /** Until when it is cut off from NATS. */
  partedUntil = 0;
  frozenUntil = 0;
  isOff = false;
  /** What waits for it to be on again. */
  onBoot = [];
  disk = new Disk();
  /** By port: the process that listens and, for the relay, its route. */
  listeners = new Map();
  relay;
  addresses = ['10.0.0.1'];
  objects = new Objects();
  secret = new Secret();
  lease = { holder: '', renewedAt: 0, version: 0 };
  slow = world.random.chance(0.1);
  /** How many servers have started. Each changes the data. */
  life = 0;
  /** What the store holds. After a boot, another volume may be mounted in the place of the cluster's own. */
  ownVolume = { isOwn: true, hasObjects: false };
  volume = this.ownVolume;
  /** By a database's directory: how many writes it has. */
  writes = new Map();
  /** Whether a roll's check of memory objects. */
  cramped = world.random.chance(0.03);
  nodes = 0;
  busyUntil = 0;
  /** By a program's path: how it fails. */
  flaws = new Map();
  onStart = () => {};

  get front() {
    return world.guarantees.record.front;
  }

  listen(port, owner) {
    if (this.listeners.has(port)) return false;
    this.listeners.set(port, owner);
    owner.onDeath.push(() => this.unlisten(port, owner));
    return true;
  }

  unlisten(port, owner) {
    if (this.listeners.get(port) === owner) this.listeners.delete(port);
  }

  /** The process that a connection to the port ends at. */
  reach(port) {
    const listener = this.listeners.get(port);
    if (listener?.name !== 'relay') return listener;
    for (const { config } of listener.routes.values())
      if ([config, ...(config.also ?? [])].some((each) => each.port === port))
        return this.listeners.get(portOf(config.backend));
    return undefined;
  }

  /** Whether a request to the port would succeed. */
  serves(port) {
    return this.databaseBehind(port) !== undefined;
  }

  /** The database at which a request to the port ends, or else the bridge that holds it. */
  databaseBehind(port) {
    const server = this.reach(port);
    let store = server?.name === 'server' ? this.reach(server.dials) : undefined;
    if (store?.holder) return store;
    if (store?.name === 'store-bridge') store = this.reach(store.dials);
    const database = this.reach(store?.dials);
    return database?.name === 'database' ? database : undefined;
  }

  /** Turns a process that was waiting to be recorded into its program. */
  exec(child, { program, args }) {
    const startMs = world.random.between(20, this.slow ? 1500 : 90);
    if (child.name === 'relay') {
      child.routes = new Map();
      later(startMs, child, async () => {
        this.relay = { owner: child, ...(await startRelay(layout.relayRoutes, child.routes)) };
      });
      return;
    }
    Object.assign(child, {
      program,
      slot: args[0],
      port: Number(args[1]),
      dials: Number(args[2]),
      trial: args[3] === 'trial',
      dir: args[3],
    });
    if (child.name === 'store-bridge') actAsBridge(child, layout);
    if (child.name === 'server') this.life++;
    this.onStart(child);
    if (child.name === 'server') this.volume.hasObjects = true;
    const flaw = this.flaws.get(program);
    later(startMs, child, () => {
      if (flaw === 'exits' || (flaw === 'cannotLead' && !child.trial)) return child.kill();
      if (flaw === 'hangs') return;
      if (!this.listen(child.port, child)) return child.kill();
      if (child.name === 'controller' && !child.trial) this.#elect(child);
    });
  }

  /** As client-go's: a leader works on until it finds out that it is none. */
  #elect(controller) {
    if (controller.cue?.given === false) return later(20, controller, () => this.#elect(controller));
    const identity = `${this.name}_${controller.pid}`;
    const { holder, renewedAt, version } = this.lease;
    const free = !controller.leads && (!holder || world.now - renewedAt > lease.expiryMs);
    if (this.serves(controller.dials) && (holder === identity || free)) {
      Object.assign(this.lease, { holder: identity, renewedAt: world.now, version: version + 1 });
      Object.assign(controller, { leads: true, renewedAt: world.now });
    } else if (controller.leads && world.now - controller.renewedAt >= lease.renewMs) {
      return controller.kill();
    }
    later(lease.retryMs, controller, () => this.#elect(controller));
  }

  signal(target, signal) {
    if (signal === 'SIGKILL') return target.kill();
    this.unlisten(target.port, target);
    // Now and then one has to be killed.
    if (!world.random.chance(0.03)) later(world.random.between(1, 30), target, () => target.kill());
  }

  /** A server's answer: the status and the body. */
  answer(port, method, path, body) {
    if (this.reach(port)?.name !== 'server') return undefined;
    if (path === '/livez/ping') return [200, {}];
    if (!this.serves(port)) return [500, {}];
    if (path.includes('/leases/')) {
      const { holder, version } = this.lease;
      if (method !== 'PUT')
        return [200, { metadata: { resourceVersion: version }, spec: { holderIdentity: holder } }];
      if (body.metadata.resourceVersion !== version) return [409, {}];
      Object.assign(this.lease, { holder: body.spec.holderIdentity, version: version + 1 });
    }
    const { advertiseAddress, port: frontPort } = this.front;
    if (path.includes('/endpointslices/'))
      return [200, { endpoints: [{ addresses: [advertiseAddress] }], ports: [{ port: frontPort }] }];
    const server = this.reach(port);
    const stored = this.objects.answer(server, method, path) ?? this.secret.answer(server, method, path);
    if (stored) return [200, stored];
    return [200, { metadata: {}, items: Array.from({ length: this.nodes }, () => ({})) }];
  }

  fork(name) {
    return Object.assign(new Process(name.replace(/^next-/, ''), this), {
      cue: name === 'controller' ? current.cue : undefined,
    });
  }
}
