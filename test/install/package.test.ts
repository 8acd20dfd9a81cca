// @module-tag real
// @module-tag offline

import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { tempDir } from '../support/basics.ts';
import { checkout, copySources, offlineNpm, pack } from '../support/package.ts';

/** Installs the package into a project of its own, and returns a way to run programs there. */
async function installed(source) {
  const cwd = join(tempDir(), 'project');
  mkdirSync(cwd);
  writeFileSync(join(cwd, 'package.json'), '{"type":"module"}');
  const run = execa({ cwd, env: offlineNpm });
  await run('npm', ['install', source]);
  return { cwd, run };
}

async function expectDemoToWork({ cwd, run }) {
  const { report, load } = JSON.parse(
    (await run(join(cwd, 'node_modules/.bin/baton'), ['demo', '--json'])).stdout,
  );
  expect([report.outcome, load.failures]).toEqual(['succeeded', 0]);
}

test('the tarball has the built code, its types and the deploy files and no tests, and its demo runs', async () => {
  const tarball = await pack(tempDir());
  const files = (await execa('tar', ['-tf', tarball], { lines: true })).stdout.map((file) =>
    file.slice('package/'.length),
  );
  expect(files).toEqual(
    expect.arrayContaining([
      'dist/baton.js',
      'dist/relay.js',
      'dist/supervisor.js',
      'dist/types/shared/index.d.ts',
      'deploy/crds.yaml',
      'deploy/Dockerfile',
      'docker-compose.yml',
    ]),
  );
  expect(
    files.filter((file) => !/^(dist|deploy|docs)\//.test(file) || /\.test\.|(?<!\.d)\.ts$/.test(file)).sort(),
  ).toEqual(['CHANGELOG.md', 'README.md', 'docker-compose.yml', 'package.json']);

  const project = await installed(tarball);
  writeFileSync(
    join(project.cwd, 'main.ts'),
    `import { Client, type Report, type RollRequest, rollRequest, subjects } from 'baton';
     export const roll = async (): Promise<Report> => (await Client.connect()).roll('prod', { version: 'v1.34.3' });
     const request: RollRequest = rollRequest.parse({ id: 'r1', kind: 'cluster', version: '1.34.3' });
     // @ts-expect-error
     const wrong: RollRequest['kind'] = 'node';
     console.log(subjects.request('prod'), request.version);`,
  );
  await project.run(join(checkout, 'node_modules/.bin/tsc'), ['--strict', '--module', 'nodenext', 'main.ts']);
  expect((await project.run(process.execPath, ['main.js'])).stdout).toBe('baton.rolls.request.prod v1.34.3');
  await expectDemoToWork(project);
});

// npm first compiles the native parts of the development dependencies, which takes minutes on a busy machine.
test('the demo runs from an install of a git URL', async () => {
  const cwd = await copySources(tempDir());
  const git = (...args) =>
    execa('git', ['-c', 'user.name=test', '-c', 'user.email=test@localhost', ...args], { cwd });
  await git('init');
  await git('add', '.');
  await git('commit', '--message', 'The sources');
  await expectDemoToWork(await installed(`git+file://${cwd}`));
}, 600_000);
