import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/**
 * Every tag that a test may have. A file takes a tag with a comment at its top, as CONTRIBUTING.md shows.
 * Only `ci` may also be given to a single test or suite. A file with no tag is a quick test, which CI always runs.
 */
export const tags = {
  real: 'Runs real programs, such as Kubernetes or NATS. A file with any other tag has this tag too.',
  ci: 'Is run by CI and by `npm test`, although it runs real programs.',
  offline: 'Runs in a network namespace of its own, with no route out.',
  root: 'Needs root, because it makes hosts from namespaces and cgroups.',
  chaos: 'Injects faults under a load that fills two cores. It runs alone, with mounts of its own.',
  alone: 'Runs several control planes that fill two cores, so no other file runs beside it.',
  'slow-build':
    'Needs External Secrets, dumbpipe or the newest etcd, which take a quarter of an hour to build.',
  upstream:
    "Needs the three newest minors of Kubernetes and upstream's tests, which take most of an hour to build.",
  'other-nodes': 'Is repeated on each supported version of Node, together with the quick tests.',
};

export type Tag = keyof typeof tags;

export interface TestFile {
  /** Relative to the checkout. */
  path: string;
  tags: Tag[];
  /** How many of the file's tests CI runs. */
  inCi: 'all' | 'some' | 'none';
}

export function parseTag(name: string, where: string): Tag {
  if (!Object.hasOwn(tags, name))
    throw new Error(`${where}: unknown tag "${name}". The tags are ${Object.keys(tags).join(', ')}`);
  return name as Tag;
}

function shareInCi(fileTags: Tag[], source: string): TestFile['inCi'] {
  if (!fileTags.includes('real') || fileTags.includes('ci')) return 'all';
  return /\btags: .*'ci'/.test(source) ? 'some' : 'none';
}

/**
 * Finds every test file, and reads its tags from its text. Vitest learns a file's tags only as it runs the
 * file's top-level code, which is too late to choose a namespace or to save the time of the imports.
 */
export function findTestFiles(root: string): TestFile[] {
  return readdirSync(join(root, 'test'), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.test.ts'))
    .sort()
    .map((name) => {
      const path = join('test', name);
      const source = readFileSync(join(root, path), 'utf8');
      const fileTags = [...source.matchAll(/@module-tag\s+(\S+)/g)].map(([, tag]) => parseTag(tag, path));
      return { path, tags: fileTags, inCi: shareInCi(fileTags, source) };
    });
}
