import { chmod, lstat, mkdir, open, readdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { hasCode } from '../system/errors.ts';

const filesAtOnce = 16;

/** Makes a directory and its missing parents, open to all whatever the umask. Others keep their modes. */
export async function makePublicDir(path: string): Promise<void> {
  const first = await mkdir(path, { recursive: true, mode: 0o755 });
  if (first === undefined) return;
  for (let dir = path; dir.length >= first.length; dir = dirname(dir)) await chmod(dir, 0o755);
}

/** Sets every directory of a tree to 755, and returns the regular files. It follows no link. */
async function openDirs(dir: string): Promise<string[]> {
  await chmod(dir, 0o755);
  const files: string[][] = [];
  for (const entry of await readdir(dir, { withFileTypes: true })) {
    const path = join(dir, entry.name);
    if (entry.isDirectory()) files.push(await openDirs(path));
    else if (entry.isFile()) files.push([path]);
  }
  return files.flat();
}

async function publishFile(path: string): Promise<void> {
  const file = await open(path, 'r');
  try {
    await file.chmod((await file.stat()).mode & 0o111 ? 0o755 : 0o644);
    await file.sync();
  } finally {
    await file.close();
  }
}

/** Makes a tree readable by all and writable by its owner alone, and flushes it. */
export async function publishTree(root: string, signal?: AbortSignal): Promise<void> {
  const files = await openDirs(root);
  for (let start = 0; start < files.length; start += filesAtOnce) {
    signal?.throwIfAborted();
    await Promise.all(files.slice(start, start + filesAtOnce).map(publishFile));
  }
}

export async function removeTree(root: string): Promise<void> {
  try {
    // Go makes its module cache read-only. Open it first: an `rm` that has failed goes on deleting.
    if ((await lstat(root)).isDirectory()) await openDirs(root);
  } catch (error) {
    if (!hasCode(error, 'ENOENT')) throw error;
  }
  // The retries are for a killed installer's last writes.
  await rm(root, { recursive: true, force: true, maxRetries: 3 });
}
