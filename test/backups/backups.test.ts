// @module-tag real

import {
  cpSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { Api, using } from '../../shared/kube/api.ts';
import { mirror } from '../../shared/kube/mirror.ts';
import { watch } from '../../shared/kube/watch.ts';
import { listIfPresent } from '../../shared/system/files.ts';
import { awaitExit } from '../../shared/system/signals.ts';
import { tempDir } from '../support/basics.ts';
import {
  addNotes,
  eventually,
  expectOnlySlot,
  notes,
  notesIn,
  smallStack,
  unnoticed,
  untouched,
} from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';

const baton = new Installation();
const remote = mkdtempSync(join(tmpdir(), 'baton-remote-'));
const config = {
  programDirs: [baton.layout.path('programs')],
  bounds: { watch: '0s' },
  backupTargets: {
    disk: { dir: remote },
    broken: { command: ['/bin/sh', '-c', 'echo no route >&2; exit 1'] },
  },
};
const specOf = (kind) => ({ name: kind, store: { kind }, stack: smallStack });

beforeAll(async () => {
  baton.configure(config);
  await baton.up();
  for (const kind of ['kine', 'etcd']) await baton.apply(specOf(kind));
});
afterAll(async () => {
  await baton.destroy();
  rmSync(remote, { recursive: true });
});

const restore = (cluster, backup, ...flags) =>
  baton.json('restore', cluster, '--from', backup, '--yes', ...flags);

async function emptyHost() {
  const host = await Installation.start(config);
  onTestFinished(() => host.destroy());
  return host;
}

describe.each(['kine', 'etcd'])('on %s', (cluster) => {
  it('a restore saves the present state, and makes a watcher list again', {
    tags: cluster === 'etcd' ? 'ci' : [],
  }, async () => {
    await addNotes(baton, cluster, 'early');
    const backup = await baton.json('backup', cluster);
    const [api, stop] = [new Api(baton.endpoint(cluster)), new AbortController()];
    onTestFinished(() => {
      stop.abort();
      api.close();
    });
    let seen = [];
    void mirror(api, `${notes}?labelSelector=note`, stop.signal, {
      changed(all) {
        seen = [...all.keys()];
      },
    });
    await addNotes(baton, cluster, ...Array.from({ length: 100 }, (_, index) => `late-${index}`));
    await expect.poll(() => seen).toHaveLength(101);
    const { resourceVersion } = await api.list(notes);

    const report = await restore(cluster, backup.name);
    expect(report).toMatchObject({ outcome: 'succeeded', action: 'restore', restored: backup.path });
    await expect(watch(api, notes, resourceVersion, stop.signal).next()).rejects.toMatchObject({
      status: 410,
    });
    await addNotes(baton, cluster, 'new');
    await expect.poll(() => seen).toEqual(['default/early', 'default/new']);

    await restore(cluster, report.backup);
    expect(await notesIn(baton, cluster)).toHaveLength(101);
    await baton.kube(cluster, `${notes}?labelSelector=note`, { method: 'DELETE', timeoutMs: 60_000 });
  });

  it('a restore returns to the minor from before an upgrade, on the host while NATS is down, and the cluster rolls on', async () => {
    const { backup } = await baton.roll(cluster, { version: versions.new });
    await baton.kill('nats-server');
    expect(await baton.json('restore', cluster, '--local', '--yes')).toMatchObject({
      outcome: 'succeeded',
      restored: backup,
      toVersion: versions.old,
    });
    await baton.up();
    await eventually(() => baton.status(cluster));
    expect(await unnoticed(baton, cluster, () => baton.roll(cluster))).toMatchObject({
      outcome: 'succeeded',
      toVersion: versions.old,
    });
  });

  it('a store that no longer starts is set aside, and restored', async () => {
    await addNotes(baton, cluster, 'saved');
    const { name } = await baton.json('backup', cluster);
    const [member, file] =
      cluster === 'etcd' ? ['etcd', 'etcd/member/snap/db'] : ['postgres', 'postgres/data/global/pg_control'];
    baton.signal('slot-placer', 'SIGSTOP');
    await awaitExit(baton.member(cluster, member).instance, 0);
    writeFileSync(baton.layout.cluster(cluster, file), Buffer.alloc(65_536, 7));
    baton.signal('slot-placer', 'SIGCONT');
    const report = await restore(cluster, name);
    expect(report.outcome).toBe('succeeded');
    expect(readFileSync(join(report.backup, file))).toEqual(Buffer.alloc(65_536, 7));
    expect(await notesIn(baton, cluster)).toEqual(['saved']);
  });

  it.each(['saving', 'loading', 'starting'])(
    'a restore is finished after a crash while %s',
    async (stage) => {
      const { name } = await baton.json('backup', cluster);
      await addNotes(baton, cluster, 'lost');
      await baton.client.ask('restore', { cluster, id: stage, backup: name });
      await expect.poll(() => baton.record(cluster).restoring?.stage, { interval: 2 }).toBe(stage);
      await baton.kill('slot-placer', 'roll-scheduler');
      await baton.up();
      expect(await baton.client.follow(cluster, stage, () => {})).toMatchObject({ outcome: 'succeeded' });
      expect(await notesIn(baton, cluster)).toEqual(['saved']);
      expect(listIfPresent(baton.layout.path('restores'))).toEqual([]);
      await expectOnlySlot(baton, cluster, baton.record(cluster).activeSlot);
    },
  );

  it('an encrypted copy off the host brings the cluster up on an empty one, for the same clients', async () => {
    const key = await generateIdentity();
    const keyFile = join(tempDir(), 'key.txt');
    writeFileSync(keyFile, `# a comment\n${key}\n`);
    await untouched(baton, cluster, async () =>
      baton.apply({
        ...specOf(cluster),
        backup: { encryptTo: [await identityToRecipient(key)], copyTo: 'disk' },
      }),
    );
    const { name } = await baton.json('backup', cluster);
    const copy = join(remote, cluster, name);
    for (const file of readdirSync(copy))
      expect(readFileSync(join(copy, file), 'latin1')).not.toMatch(/PRIVATE KEY|PGDMP|\/registry/);
    const endpoint = baton.endpoint(cluster);
    await baton.json('delete', cluster, '--purge', '--yes');

    const host = await emptyHost();
    const args = ['restore', cluster, '--from', name, '--yes'];
    expect(await host.refusal(...args)).toContain('is encrypted: name its key with --key-file');
    writeFileSync(`${keyFile}.other`, await generateIdentity());
    expect(await host.refusal(...args, '--key-file', `${keyFile}.other`)).toContain(
      'does not open with the key',
    );
    expect(await host.client.ask('list', {})).toEqual([]);
    expect(await host.json(...args, '--key-file', keyFile)).toMatchObject({
      version: versions.old,
      restored: copy,
    });
    expect(await using(new Api(endpoint), (api) => api.json(`${notes}/saved`))).toMatchObject({
      kind: 'ConfigMap',
    });
    expect(await host.roll(cluster)).toMatchObject({ outcome: 'succeeded' });
  });
});

describe('a cluster with a backup', () => {
  const cluster = 'prod';
  const spec = { name: cluster, stack: smallStack };
  let backup;

  beforeAll(async () => {
    await baton.apply(spec);
    backup = await baton.json('backup', cluster);
  });

  function copyWith(change) {
    const dir = join(remote, cluster, backup.name);
    cpSync(backup.path, dir, { recursive: true });
    onTestFinished(() => rmSync(dir, { recursive: true }));
    change((file) => join(dir, file));
    return dir;
  }

  it.each([
    ['etcd.snapshot fails its checksum', (path) => truncateSync(path('etcd.snapshot'), 4096)],
    ['identity.json is missing', (path) => rmSync(path('identity.json'))],
    ['it has no manifest.json', (path) => rmSync(path('manifest.json'))],
    [
      'it has no manifest.json',
      (path) => ['manifest.json', 'identity.json'].forEach((file) => void rmSync(path(file))),
    ],
    ['its manifest.json cannot be read', (path) => writeFileSync(path('manifest.json'), '{')],
  ])('is left alone if %s', async (why, damage) => {
    const dir = copyWith(damage);
    expect(
      await untouched(baton, cluster, () => baton.refusal('restore', cluster, '--from', dir, '--yes')),
    ).toContain(`is damaged: ${why}`);
    expect(await baton.json('backups', cluster)).toHaveLength(1);
  });

  it('is left alone without --yes, or if the backup is unknown', () =>
    untouched(baton, cluster, async () => {
      expect(await baton.refusal('restore', cluster)).toContain('pass --yes');
      expect(await baton.refusal('restore', cluster, '--yes', '--from', '20200101T000000.000Z')).toContain(
        'there is no backup',
      );
    }));

  it('gets back a key that is damaged, and stays down rather than empty if its data is lost', async () => {
    const { layout } = baton;
    const key = readFileSync(layout.pki(cluster, 'server-ca.key'), 'utf8');
    baton.signal('slot-placer', 'SIGSTOP');
    await awaitExit(baton.member(cluster, 'etcd').instance, 0);
    rmSync(layout.cluster(cluster, 'etcd'), { recursive: true });
    writeFileSync(layout.pki(cluster, 'server-ca.key'), key.slice(0, 40));
    baton.signal('slot-placer', 'SIGCONT');
    await expect
      .poll(() => readFileSync(layout.serviceLog('slot-placer'), 'utf8'))
      .toContain('etcd is empty or gone');

    expect(await restore(cluster, backup.name)).toMatchObject({ outcome: 'succeeded' });
    expect(readFileSync(layout.pki(cluster, 'server-ca.key'), 'utf8')).toBe(key);
  });

  it('saves the data that it finds on a host that has lost its record', async () => {
    await addNotes(baton, cluster, 'found');
    await baton.json('delete', cluster);
    await baton.kill('slot-placer');
    rmSync(baton.layout.record(cluster));
    await baton.up();

    const { backup: saved } = await restore(cluster, backup.name);
    expect(await notesIn(baton, cluster)).toEqual([]);
    await restore(cluster, saved);
    expect(await notesIn(baton, cluster)).toEqual(['found']);
  });

  it('is backed up on a schedule, and only scheduled backups are removed', async () => {
    const scheduled = async () =>
      (await baton.client.ask('backups', { cluster }))
        .filter(({ cause }) => cause === 'schedule')
        .map(({ name }) => name);
    await baton.apply({ ...spec, backup: { every: '1s', keep: 2, copyTo: 'disk', unencrypted: true } });
    await expect.poll(scheduled).toHaveLength(2);
    const [first] = await scheduled();
    await expect.poll(scheduled).not.toContain(first);
    await baton.apply(spec);
    await expect
      .poll(async () => [await scheduled(), readdirSync(join(remote, cluster))])
      .toSatisfy(([here, there]) => here.length === 2 && here.join() === there.join());
    expect(existsSync(backup.path)).toBe(true);
  });

  it('keeps a backup that cannot be copied, and says so in its status', async () => {
    await baton.apply({ ...spec, backup: { copyTo: 'broken', unencrypted: true } });
    expect(await baton.refusal('backup', cluster)).toMatch(
      /is kept, but could not be copied to broken: .*no route/,
    );
    expect((await baton.status(cluster)).backups.problem).toContain('no route');
    expect(
      await baton.refusal('apply', '-f', baton.file({ ...spec, backup: { copyTo: 'nowhere' } })),
    ).toContain('has no "nowhere" under backupTargets');
  });
});
