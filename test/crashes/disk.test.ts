// @module-tag real
// @module-tag chaos

import { execFileSync } from 'node:child_process';
import { appendFileSync, rmSync, statfsSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { listIfPresent } from '../../shared/system/files.ts';
import { sleep } from '../../shared/system/time.ts';
import { afterRelay, beforeCommand, duringCommand, isCommand } from '../support/chaos/aim.ts';
import { cluster, useRig } from '../support/chaos/rig.ts';
import { between } from '../support/chaos/seed.ts';
import { rollThrough, survive } from '../support/chaos/verdict.ts';
import { eventually } from '../support/cluster.ts';
import { whyNoMounts } from '../support/host/requirements.ts';
import { startPostgres } from '../support/postgres.ts';
import { programsOf } from '../support/programs.ts';
import { cannotRun } from '../support/skips.ts';

describe.skipIf(cannotRun(whyNoMounts))("the host's disk fills", () => {
  let postgres;
  let disk;
  const rig = useRig({
    async prepare(root) {
      execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=64m,mode=700', 'tmpfs', root]);
      disk = root;
      // The store has another disk.
      postgres = await startPostgres(await programsOf('postgres'), 'password');
      writeFileSync(join(root, 'dsn'), postgres.dsn('prod'));
      return { store: { kind: 'kine', dsnFile: join(root, 'dsn') } };
    },
    async cleanUp() {
      await postgres?.stop();
      if (disk) execFileSync('umount', ['--lazy', disk]);
    },
  });

  const free = () => rmSync(join(disk, 'filler'), { force: true });

  function fill(spareBytes = 0) {
    onTestFinished(free);
    // Otherwise the logs could go on in the rest of their last pages.
    for (const log of listIfPresent(join(disk, 'logs')).map((name) => join(disk, 'logs', name)))
      appendFileSync(log, '\n'.repeat(4096 - (statSync(log).size % 4096)));
    const { bavail, bsize } = statfsSync(disk);
    try {
      writeFileSync(join(disk, 'filler'), Buffer.alloc(bavail * bsize - spareBytes));
    } catch (error) {
      if (error.code !== 'ENOSPC') throw error;
    }
  }

  /** The disk fills at that moment, and stays full for some seconds after `until`, while the roll goes on. */
  async function fullFrom(moment, { spareBytes = 0, until } = {}) {
    await Promise.all([moment(() => fill(spareBytes)), until]);
    await sleep(3000);
    free();
  }

  const aborting = () => rig.taps.scheduler.once(isCommand('abort'), () => {});

  async function rollWith(faults, fields) {
    const [report] = await survive(rig, 'a full disk', () => rollThrough(rig, faults(), fields));
    return report;
  }

  it('during the backup: the roll is refused, and no part of a backup is kept', async () => {
    const report = await rollWith(
      () =>
        fullFrom((act) => beforeCommand(rig, 'backUp', act), { spareBytes: 32 * 1024, until: aborting() }),
      {
        version: rig.otherVersion,
      },
    );
    expect(report).toMatchObject({
      outcome: 'refused',
      errorCode: 'BackupFailed',
      error: expect.stringMatching(/No space left/i),
    });
    expect(
      listIfPresent(rig.baton.layout.cluster(cluster)).filter((name) => name.includes('backups')),
    ).toEqual([]);
  });

  it('while the new slot starts: the roll is undone', async () => {
    // kine's gate waits for a line in its log, which cannot be written.
    await rig.shorten({ gate: '12s' });
    const onceStarted = (act) => async () => {
      await eventually(() => expect(rig.baton.member(cluster, 'kine', rig.record.roll.to)).toBeDefined());
      act();
    };
    const report = await rollWith(() =>
      fullFrom((act) => duringCommand(rig, 'place', onceStarted(act)), { until: aborting() }),
    );
    expect(report).toMatchObject({ outcome: 'aborted' });
  });

  it('as the commit is written: the record stays whole, and the old slot serves on', async () => {
    const report = await rollWith(() =>
      fullFrom((act) => beforeCommand(rig, 'commit', act), { until: aborting() }),
    );
    expect(report).toMatchObject({ outcome: 'aborted', error: expect.stringMatching(/No space left/i) });
    expect(report).not.toHaveProperty('persistedAt');
  });

  it('while the controllers move: the roll ends when there is room again', async () => {
    const delayMs = between('disk', 100, 1000);
    const report = await rollWith(() => fullFrom((act) => duringCommand(rig, 'retire', act, { delayMs })));
    expect(report.outcome).toMatch(/^(succeeded|rolledBack)$/);
  });

  it('as the old server is signalled: the roll succeeds when there is room again', async () => {
    const report = await rollWith(() => fullFrom((act) => afterRelay(rig, 'seal', act)));
    expect(report).toMatchObject({ outcome: 'succeeded' });
  });
});
