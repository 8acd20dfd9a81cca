// Every way in which Baton removes data, keys or backups. Each function says what gives it the right.
import { cpSync, existsSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { hasCode } from '../system/errors.ts';
import { listIfPresent, makePrivateDir, syncPath } from '../system/files.ts';
import type { Layout } from './layout.ts';

const remove = (path: string): void => rmSync(path, { recursive: true, force: true });

function removeExcept(path: string, kept: string[]): void {
  if (kept.includes(path)) return;
  if (!kept.some((each) => each.startsWith(`${path}/`))) remove(path);
  else for (const name of listIfPresent(path)) removeExcept(join(path, name), kept);
}

/** A volume may be mounted on the directory, and then has this of its own. */
export const entriesOf = (dir: string): string[] =>
  statSync(dir, { throwIfNoEntry: false })?.isDirectory()
    ? listIfPresent(dir).filter((name) => name !== 'lost+found')
    : [];

/** Removes what the caller's own kind of operation writes, and writes anew each time: a draft, an opened copy, a slot's own file. */
export function discard(path: string): void {
  remove(path);
}

/** What a cluster's start writes into its directory. */
const madeByStart = ['pki', 'slots', 'etcd', 'postgres', 'audit', 'conditions.json', 'record.copy.json'];

/** Those of the places that a start writes to which exist already, and what is in them. */
export function presentBeforeStart(layout: Layout, cluster: string): string[] {
  return madeByStart
    .filter((name) => existsSync(layout.cluster(cluster, name)))
    .flatMap((name) => [name, ...entriesOf(layout.cluster(cluster, name)).map((entry) => join(name, entry))]);
}

/** Removes what a first start has made, if it failed: nothing that `presentBeforeStart` gave, and no backup or file of the user's. */
export function undoFirstStart(layout: Layout, cluster: string, before: string[]): void {
  for (const path of presentBeforeStart(layout, cluster))
    if (!before.includes(path)) remove(layout.cluster(cluster, path));
  if (listIfPresent(layout.cluster(cluster)).length === 0) remove(layout.cluster(cluster));
}

/** Removes a cluster's directory, for a user who has named the cluster and confirmed. The paths in `kept` stay. */
export function purge(layout: Layout, cluster: string, kept: string[]): void {
  removeExcept(layout.cluster(cluster), kept);
}

/** After one of the two above, so that a crash before this leaves a way to finish. */
export function removeRecord(layout: Layout, cluster: string): void {
  remove(layout.record(cluster));
}

/** Removes a scheduled backup that the cluster's `keep` no longer counts. */
export function expire(backup: string): void {
  // Half of a backup must not look like one.
  const doomed = `${backup}.removing`;
  renameSync(backup, doomed);
  remove(doomed);
}

/** Empties a store's directory for a restore that the user has confirmed, once its data has been saved elsewhere. */
export function clearForRestore(dir: string): void {
  for (const name of entriesOf(dir)) remove(join(dir, name));
}

/**
 * Removes a store that does not serve: one that a change of store has made and not used, a member that etcd has
 * removed, or a former store that the user has given up with `baton finalize`.
 */
export function removeStore(layout: Layout, cluster: string, dirs: Record<string, string>): void {
  for (const dir of Object.values(dirs)) {
    // A directory at the top, as a cluster's first etcd has, also holds all later stores of its kind.
    remove(layout.cluster(cluster, dir.includes('/') ? dir : `${dir}/member`));
    remove(layout.cluster(cluster, `${dir}.draft`));
  }
}

/** Moves what is in a directory to another, which may be on another volume. */
export function moveAside(from: string, to: string): void {
  makePrivateDir(to);
  for (const name of entriesOf(from)) {
    try {
      renameSync(join(from, name), join(to, name));
    } catch (error) {
      if (!hasCode(error, 'EXDEV')) throw error;
      cpSync(join(from, name), join(to, name), { recursive: true, verbatimSymlinks: true });
      syncTree(join(to, name));
      remove(join(from, name));
    }
  }
  syncPath(to);
}

function syncTree(path: string): void {
  for (const name of entriesOf(path)) syncTree(join(path, name));
  if (existsSync(path)) syncPath(path);
}
