import { existsSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { digestOf } from '../../system/digest.ts';
import { makePrivateDir, replaceFile, syncPath } from '../../system/files.ts';
import { ownPackage } from '../../system/own-package.ts';
import type { Journal } from './journal.ts';

export interface Release {
  /** The package's version and a digest of its code, so that two builds are never taken for one. */
  version: string;
  files: Map<string, Buffer>;
}

/** This package, in memory: root reads it, and the account that writes it may have no right to. */
export function readOwnRelease(): Release {
  const code = readdirSync(join(ownPackage, 'dist')).filter((file) => file.endsWith('.js'));
  const paths = ['package.json', ...code.sort().map((file) => join('dist', file))];
  const files = new Map(paths.map((path) => [path, readFileSync(join(ownPackage, path))]));
  const { version } = JSON.parse(String(files.get('package.json')));
  return { version: `${version}+${digestOf(Buffer.concat([...files.values()])).slice(-8)}`, files };
}

/** Where a release is while it is written or removed. */
function emptyDraft(journal: Journal): string {
  rmSync(journal.path('.draft'), { recursive: true, force: true });
  return journal.path('.draft');
}

/** A release's directory is there whole, or not at all. */
export function storeRelease(journal: Journal, { version, files }: Release): void {
  const dir = journal.path('releases', version);
  if (existsSync(dir)) return;
  const draft = emptyDraft(journal);
  makePrivateDir(journal.path('releases'));
  for (const [path, content] of files) replaceFile(join(draft, path), content);
  renameSync(draft, dir);
  syncPath(journal.path('releases'));
}

/** Removes a directory of the install. It is renamed first, since a release's directory is taken to be whole. */
export function discard(journal: Journal, ...path: string[]): void {
  renameSync(journal.path(...path), emptyDraft(journal));
  emptyDraft(journal);
}

export function pointLinks(journal: Journal, current: string, previous: string | undefined): void {
  for (const [link, version] of Object.entries({ previous, current })) {
    const draft = journal.path(`.${link}`);
    rmSync(version ? draft : journal.path(link), { force: true });
    if (!version) continue;
    symlinkSync(join('releases', version), draft);
    renameSync(draft, journal.path(link));
  }
  syncPath(journal.path());
}
