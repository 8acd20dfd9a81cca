import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished } from 'vitest';
import { processesUsing } from './cluster.ts';

/** Follows what `baton eject` says, down to the purge, and returns the directory that now runs the cluster. */
export async function eject(baton, cluster) {
  const parent = mkdtempSync(join(tmpdir(), 'baton-eject-'));
  const { dir } = await baton.json('eject', cluster, '--out', join(parent, 'the way out'));
  const early = await execa(join(dir, 'run.sh'), { reject: false });
  expect(early).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('is still running') });

  await baton.json('delete', cluster);
  const running = execa(join(dir, 'run.sh'), { all: true, reject: false });
  onTestFinished(async () => {
    running.kill('SIGTERM');
    await running;
    expect(processesUsing(dir)).toEqual([]);
    rmSync(parent, { recursive: true });
  });
  let output = '';
  running.all.on('data', (chunk) => {
    output += chunk;
  });
  await expect.poll(() => output).toContain(`${cluster} is running`);
  await baton.json('delete', cluster, '--purge', '--yes');
  await baton.json('down');
  return dir;
}
