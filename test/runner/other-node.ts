// Runs the quick tests, and those that are tagged `other-nodes`, on another Node.
// The argument is a major version, which comes from conda-forge, or the path of a program.
import { dirname } from 'node:path';
import { execa } from 'execa';
import { condaProgram } from '../support/host/conda.ts';
import { findTestFiles } from './tags.ts';

async function fetchNode(major: string): Promise<string> {
  const node = condaProgram('node', `nodejs=${major}`, `node-${major}`);
  if (node.missing().length > 0)
    throw new Error('install micromamba, or name your own programs in BATON_TEST_NODES');
  await node.install();
  return node.program;
}

const wanted = process.argv[2];
const node = /^\d+$/.test(wanted) ? await fetchNode(wanted) : wanted;
const paths = findTestFiles('.')
  .filter(({ tags }) => !tags.includes('real') || tags.includes('other-nodes'))
  .map(({ path }) => path);

const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--maxWorkers=1', '--reporter=dot'];
const { failed } = await execa(node, [...vitest, ...paths], {
  env: { PATH: `${dirname(node)}:${process.env.PATH}` },
  stdio: 'inherit',
  reject: false,
});
if (failed) process.exitCode = 1;
