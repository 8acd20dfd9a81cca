import { readFileSync, statSync } from 'node:fs';
import { chmod, mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import * as z from 'zod';
import { tryParseVersion } from '../contract/version.ts';
import { syncPath } from '../system/files.ts';
import { acquireLock } from '../system/lock.ts';
import { programsIn, type Tool, type ToolName, toolNames } from './catalog.ts';
import type { Watch } from './job.ts';
import { childrenOf, isProgram } from './paths.ts';
import { makePublicDir, publishTree, removeTree } from './tree.ts';

const manifestName = 'baton-tool.json';
const manifestSchema = z.object({
  version: z.string().refine((text) => tryParseVersion(text) !== undefined),
  origin: z.enum(['releases', 'packages']),
});
export type Manifest = z.infer<typeof manifestSchema>;

function readManifest(prefix: string): Manifest | undefined {
  try {
    return manifestSchema.parse(JSON.parse(readFileSync(join(prefix, manifestName), 'utf8')));
  } catch {
    // An entry without a readable manifest is installed again. If the disk is at fault, that install reports it.
    return undefined;
  }
}

function readEntry(name: ToolName, prefix: string): Tool | undefined {
  const manifest = readManifest(prefix);
  const programs = programsIn(name, join(prefix, 'bin'));
  return manifest && Object.values(programs).every(isProgram) ? { name, ...manifest, programs } : undefined;
}

/** The complete entries of a tool. It writes nothing and runs nothing. */
export function cachedTools(name: ToolName, cacheDir: string): Tool[] {
  return childrenOf(join(cacheDir, name)).flatMap((prefix) => readEntry(name, prefix) ?? []);
}

/** Every complete entry, and when it was made. */
export function cacheEntries(cacheDir: string): { prefix: string; installedMs: number }[] {
  return toolNames
    .flatMap((name) => childrenOf(join(cacheDir, name)))
    .filter((prefix) => readManifest(prefix))
    .map((prefix) => ({ prefix, installedMs: statSync(join(prefix, manifestName)).mtimeMs }));
}

async function writeManifest(prefix: string, manifest: Manifest): Promise<void> {
  const draft = join(prefix, `${manifestName}.tmp`);
  await writeFile(draft, `${JSON.stringify(manifest)}\n`, { mode: 0o644 });
  await chmod(draft, 0o644);
  syncPath(draft);
  await rename(draft, join(prefix, manifestName));
  syncPath(prefix);
}

export async function removeEntry(prefix: string): Promise<void> {
  // The manifest goes first, so that no reader takes what is half removed.
  await rm(join(prefix, manifestName), { force: true });
  await removeTree(prefix);
}

async function lock(path: string, { signal, onProgress }: Watch): Promise<(() => void) | undefined> {
  const release = await acquireLock(path, { wait: false, signal });
  if (release) return release;
  onProgress?.('waiting for another process that is installing it');
  return acquireLock(path, { wait: true, signal });
}

/**
 * Has `fill` make the entry at `prefix`, unless another process does so first.
 *
 * A conda prefix cannot be moved, so an entry is made in its final place and counts only once its
 * manifest is there. Lock files are never removed: two processes could then hold different ones.
 */
export async function fillEntry(
  name: ToolName,
  prefix: string,
  watch: Watch,
  fill: (scratch: string) => Promise<Manifest>,
): Promise<Tool> {
  const beside = (suffix: string): string => join(dirname(prefix), `.${basename(prefix)}.${suffix}`);
  const scratch = beside('tmp');
  await makePublicDir(dirname(prefix));
  const release = await lock(beside('lock'), watch);
  try {
    const made = readEntry(name, prefix);
    if (made) return made;
    await chmod(beside('lock'), 0o644);
    await removeEntry(prefix);
    await removeTree(scratch);
    await mkdir(scratch, { mode: 0o700 });
    try {
      const manifest = await fill(scratch);
      await publishTree(prefix, watch.signal);
      watch.signal?.throwIfAborted();
      await writeManifest(prefix, manifest);
      return { name, ...manifest, programs: programsIn(name, join(prefix, 'bin')) };
    } catch (error) {
      await removeEntry(prefix);
      throw error;
    } finally {
      await removeTree(scratch);
    }
  } finally {
    release?.();
  }
}
