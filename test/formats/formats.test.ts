// `1/` holds what real runs stored, with paths, host names and secrets replaced. Each is from the first release
// that wrote its kind. A sample never changes: a new format gets a directory of its own.

import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { startRelay } from '../../services/front-agent/relay/relay.ts';
import { readConditions } from '../../services/host-authority/status.ts';
import { openScheduler } from '../../services/roll-scheduler/storage.ts';
import { readLocalNats } from '../../shared/bus/address.ts';
import { rollEvent } from '../../shared/contract/event.ts';
import { report } from '../../shared/contract/report.ts';
import { Ledger } from '../../shared/control-plane/ledger.ts';
import { readOffer } from '../../shared/host/adoption.ts';
import { readManifest } from '../../shared/host/backup-manifest.ts';
import { readUnit } from '../../shared/host/eject/units.ts';
import { readIndexCopy, writeIndexCopy } from '../../shared/host/index-copy.ts';
import { Journal } from '../../shared/host/install/journal.ts';
import { findInstall } from '../../shared/host/install-record.ts';
import { Layout } from '../../shared/host/layout.ts';
import { findLogin } from '../../shared/host/login.ts';
import { hostName } from '../../shared/host/name.ts';
import { readReceipt, writeDirectory } from '../../shared/host/node/directory.ts';
import { ownProcesses } from '../../shared/host/processes.ts';
import { readRoutes } from '../../shared/host/relay/routes.ts';
import { readVaultKeys } from '../../shared/host/vault.ts';
import { listIfPresent } from '../../shared/system/files.ts';
import { identify } from '../../shared/system/procfs.ts';
import { writeStored } from '../../shared/system/stored.ts';
import { tempDir, writeFile } from '../support/basics.ts';

const samples = new URL('1/', import.meta.url);
const textOf = (name) => readFileSync(new URL(`${name}.json`, samples), 'utf8');
const newer = (text) => text.replace('"format":1', '"format":2');
const refusedAsNewer = (where) => ({
  code: 'DamagedState',
  message: `${where} cannot be read and was left untouched: it has format 2, and this Baton reads format 1. A newer release wrote it: run that release`,
});

function contentOf(text) {
  const { format, ...content } = JSON.parse(text);
  expect(format).toBe(1);
  return content;
}

const ledgerAt = (path) => new Ledger(path, 1000, async () => 'usable');

/** `read` gives the content by way of the product's reader. `needed` leaves out what no release has ever read. */
const files = {
  'backup-manifest': { path: 'manifest.json', read: (layout) => readManifest(layout.root) },
  ports: {
    path: 'ports.json',
    // It writes back what it has read.
    read: (_, path) =>
      ledgerAt(path)
        .release('other')
        .then(() => contentOf(readFileSync(path, 'utf8'))),
    write: (_, path) => ledgerAt(path).reserve('prod', 'new'),
  },
  routes: {
    path: 'relay/routes.json',
    read: (layout) => ({ routes: readRoutes(layout.relayRoutes) }),
    write: (_, path) => startRelay(path),
  },
  host: { path: 'host.json', read: (layout) => ({ host: hostName(layout, {}, {}) }) },
  'nats-access': { path: 'nats/access.json', read: readLocalNats },
  login: {
    path: 'nats-login/login.json',
    read(layout) {
      const { role, address } = findLogin(layout, {});
      return { role, url: address.url };
    },
  },
  process: {
    path: 'run/slot-placer.1.json',
    // Only a live process is listed.
    adapt: (text) => JSON.stringify({ ...JSON.parse(text), ...identify(process.pid) }),
    read: (layout) => ownProcesses(layout)[0],
  },
  unit: {
    path: 'clusters/prod/slots/shared/units/postgres.json',
    read: (_, path) => readUnit(path),
    needed: ({ stopSignal, ...unit }) => unit,
  },
  install: {
    path: 'installs/root/install.json',
    read: (layout) => contentOf(JSON.stringify(findInstall(layout))),
    write: (layout, _, content) => new Journal(layout, content, {}).update({}),
  },
  offer: {
    path: 'adoptions/old/offer.json',
    read: (layout) => readOffer(layout, 'old'),
    needed: (offer) => ({ ...offer, processes: offer.processes.map(({ name, ...id }) => id) }),
  },
  conditions: {
    path: 'clusters/prod/conditions.json',
    read: (_, path) => ({ conditions: readConditions(path) }),
  },
  'index-copy': {
    path: 'index/roll-scheduler.json',
    read: (layout) => readIndexCopy(layout, 'roll-scheduler'),
    write: (layout, _, content) => writeIndexCopy(layout, 'roll-scheduler', content),
  },
  'vault-keys': {
    path: 'clusters/prod/pki/vault-keys.json',
    read: (layout) => readVaultKeys(layout, 'prod'),
  },
  'node-config': {
    path: 'node-config.json',
    read: (_, path) => readReceipt(path),
    write: (layout) => writeDirectory(layout.root, { cluster: 'prod', node: 'worker' }, {}),
  },
};

describe.each(Object.entries(files))('the file %s', (name, kind) => {
  const { read, adapt = (text) => text, needed = (content) => content } = kind;
  const { write = (_, path, content) => writeStored(path, content) } = kind;
  const text = adapt(textOf(name));
  function stored(content) {
    const layout = new Layout(tempDir());
    return [layout, writeFile(layout.path(kind.path), content)];
  }

  test('opens whole', async () => {
    expect(await read(...stored(text))).toEqual(needed(contentOf(text)));
  });

  test('in a newer format is neither read nor written over', async () => {
    const [layout, path] = stored(newer(text));
    for (const use of [read, write]) {
      await expect(async () => use(layout, path, contentOf(text))).rejects.toMatchObject(
        refusedAsNewer(path),
      );
      expect(readFileSync(path, 'utf8')).toBe(newer(text));
    }
  });
});

test.each(['', '\0\0\0\0', '{"format":1,"pi', 'null'])(
  'a process entry that holds %j names no process, and is removed',
  (text) => {
    const layout = new Layout(tempDir());
    writeFile(layout.path('run', 'relay.1.json'), text);
    expect(ownProcesses(layout)).toEqual([]);
    expect(listIfPresent(layout.path('run'))).toEqual([]);
  },
);

const values = {
  'kv-index': 'index',
  'kv-queue': 'queues',
  'kv-lock': 'locks',
  'kv-cordon': 'cordons',
  'kv-place': 'places',
  'kv-fleet': 'fleets',
};

/** The scheduler's buckets on a stand-in for JetStream, where every key holds `text`. */
function schedulerOn(text, written = []) {
  const kv = {
    get: async () => ({ operation: 'PUT', revision: 1, string: () => text }),
    put: async (_, value) => written.push(value),
  };
  const streams = { info: async () => ({}), names: () => ({ next: async () => ['BATON_REPORTS'] }) };
  const bus = {
    session: new AbortController().signal,
    manager: async () => ({ getAccountInfo: async () => ({}), streams }),
    jetStream: () => ({ views: { kv: async () => kv } }),
  };
  return openScheduler({ config: {}, layout: new Layout(tempDir()) }, bus);
}

describe.each(Object.entries(values))('the value %s', (name, bucket) => {
  test('opens whole', async () => {
    const { value } = await (await schedulerOn(textOf(name)))[bucket].get('prod');
    expect(value).toEqual(contentOf(textOf(name)));
  });

  test('in a newer format is neither read nor written over', async () => {
    const written = [];
    const scheduler = await schedulerOn(newer(textOf(name)), written);
    await expect(scheduler[bucket].change('prod', () => contentOf(textOf(name)))).rejects.toThrow(
      /^key prod of bucket BATON_\w+ .* A newer release wrote it/,
    );
    expect(written).toEqual([]);
  });
});

const rolls = ['queued', 'probe', 'inspect', 'hold', 'retire', 'soak', 'conclude', 'done'].map(
  (step) => `kv-roll-${step}`,
);
const openRoll = async (text) => (await (await schedulerOn(text)).rolls.get('prod.r1')).value;

describe('the state of a roll in format 1', () => {
  const queued = JSON.parse(textOf('kv-roll-queued'));
  const queuedWith = (fields) => openRoll(JSON.stringify({ ...queued, ...fields }));

  test.each(rolls)('%s opens whole, with its request as an operation', async (name) => {
    const { request, position, ...rest } = contentOf(textOf(name));
    const {
      operation: { kind, options, target, ...origin },
      ...state
    } = await openRoll(textOf(name));
    expect(state).toEqual({
      ...rest,
      position: { ...position, step: position.step.replace('hold', 'paused') },
    });
    expect({ ...origin, ...options, ...target, kind: 'cluster' }).toEqual(request);
    expect(kind).toBe('upgrade');
  });

  test('a restore no longer poses as a repair', async () => {
    const restore = { backup: '20300101T000000Z', force: true };
    const { operation } = await queuedWith({ request: { id: 'r1', kind: 'cluster', repair: true }, restore });
    expect(operation).toEqual({ id: 'r1', kind: 'restore', source: restore });
  });

  test('a cluster file becomes a generation that any later one replaces', async () => {
    const spec = { name: 'prod', distribution: 'kubernetes', version: 'v1.34.3', store: { kind: 'etcd' } };
    expect((await queuedWith({ spec })).operation.file).toMatchObject({ spec, generation: 0 });
  });

  test('a request whose fields contradict each other is still refused', async () => {
    const { position } = await queuedWith({ request: { id: 'r1', kind: 'link', version: 'v1.34.3' } });
    expect(position).toMatchObject({ step: 'abort', placed: false, failure: { code: 'BadRequest' } });
  });

  test('is written as format 2, and a later format is left alone', async () => {
    const written = [];
    await (await schedulerOn(textOf('kv-roll-hold'), written)).rolls.change('prod.r1', (roll) => roll);
    expect(JSON.parse(written[0]).format).toBe(2);
    expect(await openRoll(written[0])).toEqual(await openRoll(textOf('kv-roll-hold')));
    await expect(openRoll(written[0].replace('"format":2', '"format":3'))).rejects.toThrow(
      'A newer release wrote it',
    );
  });
});

const messages = { report, event: rollEvent };

test.each(Object.entries(messages))("a %s opens whole, also with a later release's field", (name, schema) => {
  const message = { ...JSON.parse(textOf(name)), later: true };
  expect(schema.parse(message)).toEqual(message);
});

const inRecordTest = [
  'record',
  'record-in-roll',
  'record-in-adoption',
  'record-in-restore',
  'backup-identity',
];

test('every sample is opened', () => {
  expect(readdirSync(samples).sort()).toEqual(
    [...Object.keys({ ...files, ...values, ...messages }), ...rolls, ...inRecordTest]
      .map((name) => `${name}.json`)
      .sort(),
  );
});
