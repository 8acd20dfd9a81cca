import { findTestFiles, type Tag, type TestFile } from './tags.ts';

/** A test file, or a program that checks something without being a file of Vitest's. */
export interface Check extends TestFile {
  /** A program's arguments, for a whole run and for CI's share of it. */
  args?: { whole: string[]; ci?: string[] };
}

export interface Selection {
  /** Parts of paths. If there is any, a check's path must contain one of them. */
  paths: string[];
  tag: Tag[];
  without: Tag[];
}

export interface Chosen extends Check {
  /** Names the check in the output and in the notes. */
  name: string;
  onlyCi: boolean;
}

function programs(): Check[] {
  const seeds = (count: number) => ['--workers', '1', '--seeds', String(count)];
  const nodes = process.env.BATON_TEST_NODES?.split(':') ?? ['22', '24', '26'];
  return [
    {
      path: 'test/simulation/main.ts',
      tags: [],
      inCi: 'some',
      args: { whole: seeds(5000), ci: seeds(1000) },
    },
    ...nodes.map(
      (node): Check => ({
        path: 'test/runner/other-node.ts',
        tags: ['real', 'other-nodes'],
        inCi: 'none',
        args: { whole: [node] },
      }),
    ),
  ];
}

function matches({ path, tags, inCi }: Check, { paths, tag, without }: Selection): boolean {
  return (
    (paths.length === 0 || paths.some((part) => path.includes(part))) &&
    tag.every((name) => (name === 'ci' ? inCi !== 'none' : tags.includes(name))) &&
    // A file of which CI runs only some tests stays whole, because its other tests may build on those.
    !without.some((name) => (name === 'ci' ? inCi === 'all' : tags.includes(name)))
  );
}

export function choose(root: string, selection: Selection): Chosen[] {
  const checks: Check[] = [...findTestFiles(root), ...programs()];
  for (const part of selection.paths)
    if (!checks.some(({ path }) => path.includes(part))) throw new Error(`no test's path contains "${part}"`);

  const chosen = checks.filter((check) => matches(check, selection));
  if (chosen.length === 0) throw new Error('no test has these paths and tags');
  return chosen.map((check) => {
    const onlyCi = selection.tag.includes('ci') && check.inCi === 'some';
    const detail = check.args?.[onlyCi ? 'ci' : 'whole'] ?? (onlyCi ? ['(ci)'] : []);
    return { ...check, onlyCi, name: [check.path, ...detail].join(' ') };
  });
}
