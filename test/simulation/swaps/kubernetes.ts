// Put in place of the distribution, the store, and what tenant-watcher does inside a cluster.

import { terminates } from '../../../shared/contract/front.ts';
import { copySettings } from '../../../shared/control-plane/distributions/settings.ts';
import { storeBackend } from '../../../shared/control-plane/stores/address.ts';
import { namespacesPrefix } from '../../../shared/control-plane/stores/contents.ts';
import { etcd } from '../../../shared/control-plane/stores/etcd.ts';
import { accessFiles } from '../../../shared/host/access.ts';
import { storeDirOf } from '../../../shared/host/record/store-dirs.ts';
import { isReplicated } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { makePrivateDir, replaceFile } from '../../../shared/system/files.ts';
import { sleep, timestamp } from '../../../shared/system/time.ts';
import { effect, here, pass, processWith, world } from '../world/kernel.ts';

const newKey = () => `key-${world.now}`;

export const pathOf = (version, name) => `/programs/${version}/${name}`;

/** Behind a terminating front, a server does not reach its store through the relay. */
const portFor = (slot, purpose) =>
  purpose === 'storeRoute' && terminates(slot.spec) ? storeBackend(slot).split(':')[1] : slot.port(purpose);

export function simulatedMember(name, role, dials, isReady, ...flags) {
  return {
    name,
    role,
    listens: true,
    ports: [name],
    prepare: async (slot) => ({
      program: slot.program(name).path,
      args: [dials ? slot.name : '', slot.port(name), dials && portFor(slot, dials), ...flags].map(
        (each) => `${each}`,
      ),
    }),
    gate: {
      async probe({ slot, pid }) {
        const answers = here().listeners.has(slot.port(name)) && isReady(processWith(pid), slot);
        return answers ? undefined : 'it is not ready';
      },
    },
  };
}

const database = {
  ...simulatedMember('database', 'store', undefined, () => true),
  shared: true,
  data: 'data',
  async prepare(slot) {
    const dir = storeDirOf(slot.record, 'database');
    makePrivateDir(slot.host.layout.cluster(slot.record.name, dir));
    return { program: slot.program('database').path, args: ['', `${slot.port('database')}`, '', dir] };
  },
  async findPrograms(_, { store }) {
    const version = `v${store.version ?? 10}.0.0`;
    return { database: { path: pathOf(version, 'database'), version, digest: '' } };
  },
};
const store = simulatedMember('store', 'store', 'database', ({ dials }) => here().listeners.has(dials));
const plainServer = simulatedMember('server', 'server', 'storeRoute', ({ port }) => here().serves(port));
export const apiserver = {
  ...plainServer,
  prepare(slot) {
    // A replica is not sent the admin's certificate, and issues its own.
    if (!here().disk.find(slot.pki(accessFiles.admin))) replaceFile(slot.pki(accessFiles.admin), 'key');
    return plainServer.prepare(slot);
  },
};

function leadsOrStandsBy({ leads }, { record }) {
  const { name, lease } = here();
  return leads || (isReplicated(record) && lease.holder !== '' && !lease.holder.startsWith(`${name}_`));
}

const plainController = simulatedMember('controller', 'controller', 'server', leadsOrStandsBy);
const controller = {
  ...plainController,
  async prepare(slot) {
    const { program, args } = await plainController.prepare(slot);
    return { program, args: isReplicated(slot.record) ? [...args, '--leader-elect-retry-period=1s'] : args };
  },
  lease: 'controller',
  cueFile: 'cue',
  trial: simulatedMember('controller', 'controller', 'server', () => true, 'trial'),
};

export const distributionOf = () => ({
  members: () => [apiserver, controller],
  check() {},
  findPrograms: async (_, __, version) => ({
    server: pathOf(version, 'server'),
    controller: pathOf(version, 'controller'),
  }),
  async initialise(slot) {
    for (const file of Object.values(accessFiles)) replaceFile(slot.pki(file), 'key');
    for (const file of ['service-account.key', 'client-ca.key']) replaceFile(slot.pki(file), newKey());
  },
  furnish: copySettings,
  addName: async (_, name) => effect(`issues a certificate for ${name}`),
});

async function storeBehind(slot) {
  await pass(world.random.between(0, 3));
  if (here().reach(here().reach(slot.port('store'))?.dials)?.name !== 'database')
    throw new Error('the store does not answer');
  return here().volume;
}

const kine = {
  backend: (slot) => `127.0.0.1:${slot.port('store')}`,
  members: () => [database, store],
  check() {},
  findPrograms: async () => ({ store: pathOf('v1.0.0', 'store') }),
  dumpFile: 'dump',
  bytes: async () => 0,
  read: async (slot) => ({ ...(await storeBehind(slot)) }),
  async mark(slot, mark, seen) {
    const volume = await storeBehind(slot);
    effect('marks the store');
    if (volume.mark !== seen.mark) return false;
    volume.mark = mark;
    return true;
  },
  backupPrograms: async () => ({}),
  async dump(_, dir) {
    const { life, volume } = here();
    await pass(world.random.between(10, 300));
    const content = `${volume.mark} ${volume.hasObjects ? namespacesPrefix : ''}`;
    here().disk.write(
      `${dir}/dump`,
      `the data after ${life} starts, under ${here().secret.key ?? ''}\n${content}`,
    );
  },
  async *readDump(_, dir) {
    yield Buffer.from(here().disk.require(`${dir}/dump`).text);
  },
  loader: async () => async (_, dir) => {
    await pass(world.random.between(10, 300));
    if (world.random.chance(0.05)) throw new BatonError('RestoreFailed', 'the load failed');
    effect('loads the dump');
    const [, key, mark] = /under (.*)\n(.*) /.exec(here().disk.require(`${dir}/dump`).text);
    world.guarantees.loading();
    here().objects.load();
    here().secret.key = key || undefined;
    Object.assign(here().volume, { mark, hasObjects: true, isOwn: true });
  },
};

/** Baton's own etcd is the real thing down to its connection, but for the programs that make and read a snapshot. */
const ownEtcd = () => ({
  ...etcd,
  dumpFile: kine.dumpFile,
  readDump: kine.readDump,
  async dump(slot, dir) {
    const { mark } = await etcd.read(slot);
    here().disk.write(`${dir}/dump`, `${mark} ${namespacesPrefix}`);
  },
});

export const storeOf = ({ store }) => (store.kind === 'etcd' ? ownEtcd() : kine);

export async function issueTo(path, ca) {
  for (const file of [path, `${ca}.crt`]) if (!here().disk.find(file)) replaceFile(file, 'certificate');
  return path;
}

export const ensureCa = async () => {};
export const makeCa = async () => ({ certificate: 'certificate', key: newKey() });
export const allowsSuccessor = () => true;
export const newServiceAccountKey = async () => newKey();
export const keyIdOf = (key) => key;
export const proveForUsers = async () => [];

export async function proveSharedStore(_, fresh) {
  await fresh.json('/readyz');
}

export async function awaitIdle(_, { waitMs }, signal) {
  await sleep(Math.min(waitMs, here().busyUntil - world.now), signal);
  return { working: Number(world.now < here().busyUntil), examples: [] };
}

export async function takeBaseline(api) {
  await api.json('/readyz');
  return { at: timestamp(), holders: {}, nodes: {} };
}

export class Observation {
  listed = true;
  complete = here().nodes === 0;
  findings = () => ({});
  async finish() {}
  stop() {}
}

export class EndpointKeeper {
  hasLooked() {
    return false;
  }

  async keep() {}
}

export class AddonKeeper {
  follow() {}
}
