// The user's own files that a cluster needs: those that its flags name, and those that are kept in its directory.

import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { split, valueIn } from '../../../shared/contract/flags.ts';
import { filesOfScheduler } from '../../../shared/contract/inline-configs.ts';
import { allowedFile } from '../../../shared/control-plane/allowed.ts';
import { filesNamedBy } from '../../../shared/control-plane/distributions/kubernetes/flags.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import type { Identity } from '../../../shared/host/backup-manifest.ts';
import { digestOf } from '../../../shared/system/digest.ts';
import { replaceFile } from '../../../shared/system/files.ts';

/** In base64, by path. */
type Files = Record<string, string>;

const programs = ['apiserver', 'controllerManager', 'scheduler'] as const;
const isOutput = (flag: string): boolean => /^--(audit-)?log-(path|file|dir)=/.test(flag);
const isFile = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;

function isAllowed(host: Host, path: string): boolean {
  try {
    return Boolean(allowedFile(host, 'a backup', path));
  } catch {
    return false;
  }
}

/** The files that the flags and the scheduler's config name, and those that these name in turn, as an admission configuration names a kubeconfig. */
export function namedFiles(host: Host, { args, scheduler }: ClusterSpec): Files {
  const flags = programs.flatMap((program) => args?.[program] ?? []).filter((flag) => !isOutput(flag));
  const paths = new Set(flags.flatMap(filesNamedBy));
  for (const [, path] of filesOfScheduler(scheduler?.config)) paths.add(path);
  const files: Files = {};
  for (const path of paths) {
    if (!isAllowed(host, path) || !isFile(path)) continue;
    const bytes = readFileSync(path);
    files[path] = bytes.toString('base64');
    for (const [inner] of bytes.toString().matchAll(/(?<=: +["']?|":")\/[^\s"',}]+/g)) paths.add(inner);
  }
  return files;
}

/** A server that runs does not miss the file, but nobody could read the backup's Secrets without it. */
export function requireEncryptionFile({ spec, files }: Identity): void {
  const path = valueIn(spec.args?.apiserver, 'encryption-provider-config');
  if (path && files?.[path] === undefined)
    throw new Error(
      `${path}, which has the encryption keys, is gone or no longer in the host's fileDirs: put it back before the server restarts`,
    );
}

/**
 * Returns the spec with a file on this host for each of its flags. A file that the host lacks is put back where it was,
 * and one that the host has is never replaced. A file for which `needsCopy` holds is put into `dir` instead.
 */
function withFiles(
  spec: ClusterSpec,
  files: Files,
  dir: string,
  needsCopy: (path: string, flag?: string) => boolean,
): ClusterSpec {
  const contents = new Map(Object.entries(files).map(([path, text]) => [path, Buffer.from(text, 'base64')]));
  for (const [path, bytes] of contents) if (!needsCopy(path) && !existsSync(path)) replaceFile(path, bytes);
  const relocated = (flag: string): string =>
    filesNamedBy(flag).reduce((result, path) => {
      const bytes = contents.get(path);
      if (!bytes || !needsCopy(path, split(flag).name)) return result;
      const copy = join(dir, `${digestOf(bytes).slice(-12)}-${basename(path)}`);
      replaceFile(copy, bytes);
      return result.replace(path, () => copy);
    }, flag);
  const changed = programs.flatMap((each) =>
    spec.args?.[each] ? [[each, spec.args[each].map(relocated)]] : [],
  );
  return spec.args ? { ...spec, args: { ...spec.args, ...Object.fromEntries(changed) } } : spec;
}

/** For a restore. With `withData`, the encryption keys must be the backup's, since its data is encrypted with them. */
export function withRestoredFiles(
  host: Host,
  spec: ClusterSpec,
  files: Files = {},
  withData = true,
): ClusterSpec {
  const hasOtherKeys = (path: string, flag?: string): boolean =>
    withData && flag === 'encryption-provider-config' && readFileSync(path, 'base64') !== files[path];
  const dir = host.layout.path('files', 'restored', spec.name);
  return withFiles(spec, files, dir, (path, flag) => !isAllowed(host, path) || hasOtherKeys(path, flag));
}

/** For a rehearsal, which must show that the backup's own copies are enough. */
export const withCopiedFiles = (spec: ClusterSpec, files: Files | undefined, dir: string): ClusterSpec =>
  withFiles(spec, files ?? {}, dir, () => true);

/** k3s's manifests, and a custom server's `{sharedDir}`. */
const usersDirs = ['manifests', 'slots/shared/data'];
/** A larger file is a server's data, which cannot be copied whole while the server runs. */
const largestFile = 16 << 20;

/** By their paths in the cluster's directory. */
export function innerFiles({ layout }: Host, cluster: string): Files {
  const whole = (path: string): string => layout.cluster(cluster, path);
  const paths = usersDirs
    .filter((dir) => existsSync(whole(dir)))
    .flatMap((dir) =>
      readdirSync(whole(dir), { recursive: true, encoding: 'utf8' }).map((name) => join(dir, name)),
    )
    .filter((path) => isFile(whole(path)) && statSync(whole(path)).size <= largestFile);
  return Object.fromEntries(paths.map((path) => [path, readFileSync(whole(path), 'base64')]));
}

/** Puts back the backup's files that the host lacks. */
export function restoreInnerFiles({ layout }: Host, cluster: string, files: Files = {}): void {
  for (const [name, text] of Object.entries(files)) {
    const path = layout.cluster(cluster, name);
    if (!existsSync(path)) replaceFile(path, Buffer.from(text, 'base64'));
  }
}
