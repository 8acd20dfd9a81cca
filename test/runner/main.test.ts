import { readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { tempDir, writeFile } from '../support/basics.ts';
import { checkout } from '../support/package.ts';

/** A checkout whose tests note that they ran. Each fails while there is a file with its name in `faults`. */
async function toyCheckout(...names) {
  const root = tempDir();
  await execa('git', ['init', '-q'], { cwd: root });
  symlinkSync(join(checkout, 'node_modules'), join(root, 'node_modules'));
  writeFile(join(root, '.gitignore'), 'node_modules\n.test-runs\nfaults\nran\n');
  for (const name of names)
    writeFile(
      join(root, `test/toy-${name}/it.test.ts`),
      `import { appendFileSync, existsSync } from 'node:fs';
       import { expect, test } from 'vitest';
       test('runs', () => {
         appendFileSync('ran', '${name} ');
         expect(existsSync('faults/${name}')).toBe(false);
       });`,
    );

  async function run(flags, env = {}) {
    const ran = writeFile(join(root, 'ran'));
    const args = ['--import', 'tsx', join(checkout, 'test/runner/main.ts'), 'test/toy', ...flags];
    const { exitCode, all } = await execa(process.execPath, args, {
      cwd: root,
      env,
      all: true,
      reject: false,
    });
    return { exitCode, all, ran: readFileSync(ran, 'utf8').split(' ').filter(Boolean).sort() };
  }
  return { root, run };
}

test('--all runs again only what has not passed, until the source changes', {
  timeout: 180_000,
}, async () => {
  const { root, run } = await toyCheckout('one', 'two');
  const fault = writeFile(join(root, 'faults/two'));
  expect(await run(['--all'])).toEqual({
    exitCode: 1,
    ran: ['one', 'two'],
    all: expect.stringMatching(/failed +test\/toy-two.*Files: 1 passed, 1 failed/s),
  });

  rmSync(fault);
  expect(await run(['--all'])).toMatchObject({ exitCode: 0, ran: ['two'] });

  writeFile(join(root, 'source.ts'), 'first');
  expect(await run(['--all', '--keep'])).toMatchObject({ exitCode: 0, ran: [] });

  writeFile(join(root, 'source.ts'), 'second');
  expect(await run(['--all'])).toMatchObject({ exitCode: 0, ran: ['one', 'two'] });
});

test('a skip is explained and never noted as a pass, and in CI it is a failure', {
  timeout: 180_000,
}, async () => {
  const { root, run } = await toyCheckout();
  writeFile(
    join(root, 'test/toy/it.test.ts'),
    `import { test } from 'vitest';
     import { cannotRun } from ${JSON.stringify(join(checkout, 'test/support/skips.ts'))};
     test.skipIf(cannotRun('the tool is missing'))('needs a tool', () => {});`,
  );
  expect(await run(['--all'], { CI: '' })).toMatchObject({
    exitCode: 0,
    all: expect.stringMatching(/the tool is missing\nFiles: 0 passed, 0 failed, 1 skipped/),
  });
  expect(await run(['--all'], { CI: 'true' })).toMatchObject({
    exitCode: 1,
    all: expect.stringContaining('CI may skip no test, but the tool is missing'),
  });
});
