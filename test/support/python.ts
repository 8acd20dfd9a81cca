import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { acquireLock } from '../../shared/system/lock.ts';
import { toolSettings } from '../../shared/tools/index.ts';

const version = '2.17.0';

/** For PYTHONPATH: NATS's client library for Python, with what it needs to log in with an nkey. */
export const natsPy = join(toolSettings().cacheDir, 'test', `nats-py-${version}`);

export async function installNatsPy() {
  if (existsSync(natsPy)) return;
  mkdirSync(dirname(natsPy), { recursive: true });
  const release = await acquireLock(`${natsPy}.lock`, { wait: true });
  const scratch = mkdtempSync(`${natsPy}.`);
  try {
    if (existsSync(natsPy)) return;
    const draft = join(scratch, 'packages');
    await execa('python3', ['-m', 'pip', 'install', '--target', draft, `nats-py[nkeys]==${version}`]);
    renameSync(draft, natsPy);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
    release();
  }
}
