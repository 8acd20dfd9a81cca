// Clusters on each etcd: one that an earlier Baton made on 3.4, and a new one.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { digestOfFile } from '../../shared/system/digest.ts';
import { catalog } from '../../shared/tools/catalog.ts';
import { addNotes, eventually, notesIn, smallStack } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { oldEtcd, programsOf, standIns } from '../support/programs.ts';

const newEtcd = catalog.etcd.defaultVersion;

describe.each([oldEtcd, newEtcd])('a cluster on etcd %s', (version) => {
  const cluster = 'prod';
  const baton = new Installation();
  const remote = mkdtempSync(join(tmpdir(), 'baton-remote-'));
  const own = baton.layout.path('programs');
  const etcdOf = () => baton.record(cluster).shared.programs.etcd;
  const restore = (backup) => baton.json('restore', cluster, '--from', backup, '--yes');
  let backup;

  /** Stands in for the earlier Baton, which gave a new cluster etcd 3.4: this one is told that it is 3.5. */
  async function createOnOldEtcd(spec) {
    const real = await programsOf('etcd', oldEtcd);
    const remove = standIns(own, real, { etcd: `[ "$1" != --version ] || exec echo etcd Version: 3.5.0` });
    await baton.apply(spec);
    await baton.json('down');
    remove();
    cpSync(dirname(real.etcd), own, { recursive: true });
    const record = JSON.parse(readFileSync(baton.layout.record(cluster), 'utf8'));
    for (const name of ['etcd', 'etcdctl'])
      record.shared.programs[name] = {
        path: join(own, name),
        version,
        digest: await digestOfFile(join(own, name)),
      };
    writeFileSync(baton.layout.record(cluster), JSON.stringify(record));
    await baton.up();
    await eventually(async () => expect((await baton.status(cluster)).ready).toBe(true));
  }

  beforeAll(async () => {
    baton.configure({
      programDirs: [own],
      bounds: { watch: '0s' },
      backupTargets: { disk: { dir: remote } },
    });
    await baton.up();
    const spec = { name: cluster, stack: smallStack, backup: { copyTo: 'disk' } };
    await (version === oldEtcd ? createOnOldEtcd(spec) : baton.apply(spec));
    await addNotes(baton, cluster, 'kept');
    backup = (await baton.json('backup', cluster)).name;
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

  it('passes its gate under a NOSPACE alarm, so reads go on', async () => {
    const { etcdctl: program } = await programsOf('etcd');
    const { pid } = baton.member(cluster, 'etcd').instance;
    const argv = readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0').slice(0, -1);
    const [put, list, disarm] = [
      ['put', 'filler', 'x'],
      ['alarm', 'list'],
      ['alarm', 'disarm'],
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
    expect((await execa(program, list)).stdout).toContain('NOSPACE');
    await execa(program, disarm);
    await eventually(async () => expect((await baton.status(cluster)).ready).toBe(true));
  });

  it('keeps its version of etcd when the program has to be found again', async () => {
    rmSync(own, { recursive: true, force: true });
    expect(await restore(backup)).toMatchObject({ outcome: 'succeeded' });
    expect(etcdOf().version).toBe(version);
  });

  it('is restored onto the default etcd where nothing of it is left', async () => {
    standIns(own, await programsOf('etcd', oldEtcd), {});
    await baton.json('delete', cluster, '--purge');
    await restore(backup);
    expect([etcdOf().version, await notesIn(baton, cluster)]).toEqual([newEtcd, ['kept']]);
  });
});
