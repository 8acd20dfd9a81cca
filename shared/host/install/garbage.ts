import { join, relative } from 'node:path';
import { readLocalNats } from '../../bus/address.ts';
import { isInside, resolvePath } from '../../control-plane/allowed.ts';
import { listIfPresent } from '../../system/files.ts';
import { allPids, argumentsOf, programOf } from '../../system/procfs.ts';
import { timestamp } from '../../system/time.ts';
import { cacheEntries, removeEntry } from '../../tools/cache.ts';
import { readHostConfig } from '../config.ts';
import { readRelease } from '../install-record.ts';
import type { Layout } from '../layout.ts';
import { readRecord, recordedClusters } from '../record.ts';
import { hostTools } from '../tools.ts';
import type { Journal } from './journal.ts';
import { discard } from './release.ts';

/** A program may have been fetched for a roll that is still to come. */
const spareForMs = 14 * 24 * 3.6e6;

/** Every program that a record names, a deleted cluster's too, or that a process runs. */
function pathsInUse(layout: Layout): string[] {
  const recorded = recordedClusters(layout).flatMap((name) => {
    const { slots, shared, roll, previous, restoring } = readRecord(layout, name);
    const sets = [
      slots.a?.programs,
      slots.b?.programs,
      shared.programs,
      previous?.programs,
      restoring?.target.programs,
      roll?.target?.programs,
      roll?.target?.shared,
    ];
    return sets.flatMap((programs) => Object.values(programs ?? {}).map(({ path }) => path));
  });
  return [...recorded, ...allPids().flatMap((pid) => [programOf(pid) ?? '', argumentsOf(pid)[0] ?? ''])];
}

/** Removes the releases and programs that nothing uses. A cache outside the state directory may serve others, and is left. */
export async function collectGarbage(journal: Journal): Promise<void> {
  const { layout, record } = journal;
  const inUse = pathsInUse(layout);
  const isUsed = (dir: string): boolean =>
    [dir, resolvePath(dir)].some((each) => inUse.some((path) => path.startsWith(join(each, '/'))));

  const { current, previous } = readRelease(layout, record.account);
  const wanted = [current, previous, record.installedVersion, record.previousVersion];
  const releases = listIfPresent(journal.path('releases')).filter(
    (version) => !wanted.includes(version) && !isUsed(journal.path('releases', version)),
  );
  for (const version of releases) discard(journal, 'releases', version);

  const { cacheDir } = hostTools(readHostConfig(layout));
  const programs = (isInside(cacheDir, layout.root) ? cacheEntries(cacheDir) : [])
    // Its unit names it, also while it is stopped.
    .filter(({ prefix }) => !(readLocalNats(layout) && isInside(prefix, join(cacheDir, 'nats-server'))))
    .filter(({ prefix, installedMs }) => Date.now() - installedMs > spareForMs && !isUsed(prefix))
    .map(({ prefix }) => prefix);
  for (const prefix of programs) await removeEntry(prefix);
  journal.update({
    gc: { at: timestamp(), releases, programs: programs.map((prefix) => relative(cacheDir, prefix)) },
  });
}
