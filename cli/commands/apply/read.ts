// Finds and reads the cluster files. All are read before any is applied, so that a mistake in the last one changes nothing.

import { readdirSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { clusterFile } from '../../../shared/contract/cluster-file.ts';
import { mostClusters } from '../../../shared/contract/fleet.ts';
import { firstItems } from '../../../shared/contract/words.ts';
import { readYamlDocuments } from '../../../shared/contract/yaml.ts';
import { BatonError, messageOf } from '../../../shared/system/errors.ts';

/** One document of a file. */
export interface ClusterFile {
  spec: ClusterSpec;
  path: string;
  /** The line of a field such as `store.kind`, or else that of the cluster's name. */
  lineOf: (field?: string) => number | undefined;
}

export const placeOf = ({ path, lineOf }: ClusterFile, field?: string): string =>
  `${path}: line ${lineOf(field)}`;

const mostListed = 20;

/** The first of many problems, each on a line of its own. */
export function listOf(problems: string[]): string {
  return firstItems(problems, mostListed)
    .map((each) => `\n  ${each}`)
    .join('');
}

export function isDirectory(path: string): boolean {
  try {
    return path !== '-' && statSync(path).isDirectory();
  } catch {
    // Reading it will say what is wrong.
    return false;
  }
}

/** Subdirectories count too, or `--prune` would stop a cluster whose file was moved into one. */
function filesUnder(dir: string, seen = new Set<string>()): string[] {
  const real = realpathSync(dir);
  // A link may lead back up.
  if (seen.has(real)) return [];
  seen.add(real);
  return readdirSync(dir)
    .filter((name) => !name.startsWith('.'))
    .sort((a, b) => a.localeCompare(b, 'en', { numeric: true }))
    .map((name) => join(dir, name))
    .flatMap((path) =>
      isDirectory(path) ? filesUnder(path, seen) : /\.(ya?ml|json)$/i.test(path) ? path : [],
    );
}

function filesAt(path: string): string[] {
  if (!isDirectory(path)) return [path];
  try {
    const found = filesUnder(path);
    if (found.length > 0) return found;
  } catch (error) {
    throw new BatonError('BadRequest', `${path}: ${messageOf(error)}`, { cause: error });
  }
  throw new BatonError(
    'BadRequest',
    `${path} has no file that ends in .yaml, .yml or .json, so nothing was changed. To stop a last cluster, use \`baton delete\``,
  );
}

function documentsOf(path: string): ClusterFile[] {
  return readYamlDocuments(clusterFile, path, 'BadSpec').map(({ value: spec, lineOf }) => ({
    spec,
    path,
    lineOf(field = 'name') {
      const steps = field.split('.');
      return lineOf(Object.hasOwn(spec, steps[0] ?? '') ? steps : ['name']);
    },
  }));
}

function requireDistinctNames(files: ClusterFile[]): void {
  const byName = new Map<string, ClusterFile>();
  const spot = ({ path, lineOf }: ClusterFile): string => `${path} (line ${lineOf()})`;
  for (const file of files) {
    const first = byName.get(file.spec.name);
    if (first)
      throw new BatonError('BadRequest', `${spot(first)} and ${spot(file)} are both for ${file.spec.name}`);
    byName.set(file.spec.name, file);
  }
}

/** Each path is a file, a directory, or `-` for standard input. */
export function readClusterFiles(paths: string[]): ClusterFile[] {
  if (paths.indexOf('-') !== paths.lastIndexOf('-'))
    throw new BatonError('BadRequest', 'standard input can be read only once: give `-f -` once');
  const problems: string[] = [];
  const files = paths.flatMap(filesAt).flatMap((path) => {
    try {
      return documentsOf(path);
    } catch (error) {
      problems.push(messageOf(error));
      return [];
    }
  });
  if (problems.length > 1)
    throw new BatonError(
      'BadSpec',
      `${problems.length} files are wrong, so nothing was changed:${listOf(problems)}`,
    );
  if (problems[0]) throw new BatonError('BadSpec', problems[0]);
  if (files.length > mostClusters)
    throw new BatonError(
      'BadRequest',
      `these files list ${files.length} clusters, and one apply may have ${mostClusters}: apply them in parts`,
    );
  requireDistinctNames(files);
  return files;
}
