// Runs the quick tests, and a roll with each front, on each supported Node. Its arguments go to Vitest.
import { dirname } from 'node:path';
import { execa } from 'execa';
import { condaProgram } from '../support/host/conda.ts';
import { versions } from '../support/installation.ts';
import { programsOf } from '../support/programs.ts';

const majors = [22, 24, 26];

async function fetchNodes() {
  const nodes = majors.map((major) => condaProgram('node', `nodejs=${major}`, `node-${major}`));
  for (const node of nodes) {
    if (node.missing().length > 0)
      throw new Error('install micromamba, or name your own programs in BATON_TEST_NODES');
    await node.install();
  }
  return nodes.map(({ program }) => program);
}

const nodes = process.env.BATON_TEST_NODES?.split(':') ?? (await fetchNodes());
for (const version of Object.values(versions)) await programsOf('kubernetes', version, console.log);
for (const name of ['etcd', 'etcdutl', 'nats-server']) await programsOf(name, undefined, console.log);

const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--project', 'fast', '--project', 'node-versions'];
const verdicts = [];
for (const node of nodes) {
  const { stdout: version } = await execa(node, ['--version']);
  const { failed } = await execa(node, [...vitest, '--reporter=dot', ...process.argv.slice(2)], {
    env: { PATH: `${dirname(node)}:${process.env.PATH}` },
    stdio: 'inherit',
    reject: false,
  });
  verdicts.push(`Node ${version}: ${failed ? 'failed' : 'passed'}`);
  if (failed) process.exitCode = 1;
}
console.log(verdicts.join('\n'));
