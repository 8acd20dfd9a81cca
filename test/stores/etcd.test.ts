// @module-tag real

// Clusters on each etcd: one that an earlier Baton made on 3.4, and a new one.
import { cpSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { catalog } from '../../shared/tools/catalog.ts';
import { addNotes, eventually, notesIn, smallStack } from '../support/cluster.ts';
import { batonPath, Installation } from '../support/installation.ts';
import { buildLastRelease, whyNoRelease } from '../support/package.ts';
import { oldEtcd, programsOf, standIns } from '../support/programs.ts';
import { cannotRun } from '../support/skips.ts';

const newEtcd = catalog.etcd.defaultVersion;
const etcds = cannotRun(whyNoRelease()) ? [newEtcd] : [oldEtcd, newEtcd];

// The host's own directory has etcd 3.4 in both cases.
describe.each(etcds)('a cluster on etcd %s', (version) => {
  const cluster = 'prod';
  const baton = new Installation();
  const remote = mkdtempSync(join(tmpdir(), 'baton-remote-'));
  const own = baton.layout.path('programs');
  const etcdOf = () => baton.record(cluster).shared.programs.etcd;
  const restore = (backup) => baton.json('restore', cluster, '--from', backup, '--yes');
  let backup;

  beforeAll(async () => {
    cpSync(dirname((await programsOf('etcd', oldEtcd)).etcd), own, { recursive: true });
    if (version === oldEtcd) baton.program = await buildLastRelease(baton.layout.path('earlier'));
    baton.configure({
      programDirs: [own],
      bounds: { watch: '0s' },
      backupTargets: { disk: { dir: remote } },
    });
    await baton.up();
    // The last release copies a backup in plain without being told that it may.
    const unencrypted = baton.program === batonPath || undefined;
    await baton.apply({ name: cluster, stack: smallStack, backup: { copyTo: 'disk', unencrypted } });
    await addNotes(baton, cluster, 'kept');
    backup = (await baton.json('backup', cluster)).name;
    if (baton.program === batonPath) return;
    await baton.json('down');
    baton.program = batonPath;
    await baton.up();
    await eventually(async () => expect((await baton.status(cluster)).ready).toBe(true));
  });
  afterAll(async () => {
    await baton.destroy();
    rmSync(remote, { recursive: true });
  });

  function etcdctlArgs(...args) {
    const { pid } = baton.member(cluster, 'etcd').instance;
    const argv = readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0');
    const flag = (name) => argv.find((each) => each.startsWith(`--${name}=`)).split('=')[1];
    const tls = ['--cacert', flag('trusted-ca-file'), '--cert', flag('cert-file'), '--key', flag('key-file')];
    return ['--endpoints', flag('listen-client-urls'), ...tls, ...args];
  }

  it('tells a quiet watch of its progress within seconds', async () => {
    const { etcdctl: program } = await programsOf('etcd');
    const watch = execa(program, etcdctlArgs('watch', '--progress-notify', 'quiet'), { reject: false });
    let said = '';
    watch.stdout.on('data', (chunk) => (said += chunk));
    try {
      await expect.poll(() => said, { timeout: 20_000 }).toContain('progress notify');
    } finally {
      watch.kill();
    }
  });

  it('keeps its etcd through a roll, a rehearsal and a restore', async () => {
    expect(await baton.roll(cluster)).toMatchObject({ outcome: 'succeeded' });
    expect(await baton.json('rehearse', cluster)).toMatchObject({ passed: true });
    await addNotes(baton, cluster, 'lost');
    expect(await restore(backup)).toMatchObject({ outcome: 'succeeded' });
    expect([etcdOf().version, await notesIn(baton, cluster)]).toEqual([version, ['kept']]);
  });

  it('passes its gate under a NOSPACE alarm, which is then cleared', async () => {
    const { etcdctl: program } = await programsOf('etcd');
    const { pid } = baton.member(cluster, 'etcd').instance;
    const argv = readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0').slice(0, -1);
    const [put, list] = [
      ['put', 'filler', 'x'],
      ['alarm', 'list'],
    ].map((args) => etcdctlArgs(...args));
    // The alarm is kept with the data, so a run with a tiny quota raises it for Baton's next start.
    await baton.json('down');
    const full = execa(argv[0], [...argv.slice(1), '--quota-backend-bytes=1'], {
      reject: false,
      stdio: 'ignore',
    });
    try {
      await eventually(() => expect(execa(program, put)).rejects.toThrow('space exceeded'));
    } finally {
      full.kill();
      await full;
    }
    await baton.up();
    await eventually(async () => expect(await notesIn(baton, cluster)).toEqual(['kept']));
    await expect.poll(async () => (await execa(program, list)).stdout).toBe('');
    await eventually(async () => expect((await baton.status(cluster)).ready).toBe(true));
  });

  it('keeps its version of etcd when the program has to be found again', async () => {
    rmSync(own, { recursive: true, force: true });
    expect(await restore(backup)).toMatchObject({ outcome: 'succeeded' });
    expect(etcdOf().version).toBe(version);
  });

  // Nothing then says which etcd wrote the data, and the default cannot open the files of 3.4.
  if (version === oldEtcd)
    it('has its files set aside by a restore on a host that has lost its record', async () => {
      await addNotes(baton, cluster, 'found');
      await baton.json('delete', cluster);
      await baton.kill('slot-placer');
      rmSync(baton.layout.record(cluster));
      await baton.up();
      const { backup: saved } = await restore(backup);
      expect(readFileSync(join(saved, 'etcd/member/snap/db'), 'latin1')).toContain('/found');
      expect([etcdOf().version, await notesIn(baton, cluster)]).toEqual([newEtcd, ['kept']]);
    });

  it('is restored onto the default etcd where nothing of it is left', async () => {
    standIns(own, await programsOf('etcd', oldEtcd), {});
    await baton.json('delete', cluster, '--purge', '--yes');
    await restore(backup);
    expect([etcdOf().version, await notesIn(baton, cluster)]).toEqual([newEtcd, ['kept']]);
  });
});
