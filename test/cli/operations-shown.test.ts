// @module-tag real

import { afterAll, expect, it } from 'vitest';
import { Installation, versions } from '../support/installation.ts';

const baton = new Installation();
afterAll(() => baton.destroy());

const textOf = async (...args) => (await baton.run(...args)).stdout;

it('status, reports and watch name each operation, and say when the wanted spec does not serve', async () => {
  await baton.up();
  await baton.json('apply', '-f', baton.file({ name: 'prod' }));
  expect(await textOf('status', 'prod')).toMatch(/^spec +generation 1, which serves$/m);

  const watch = baton.run('watch');
  const broken = baton.file({ name: 'prod', args: { apiserver: ['--no-such-flag'] } });
  expect((await baton.run('apply', '-f', broken)).exitCode).not.toBe(0);
  await expect
    .poll(() => textOf('status', 'prod'))
    .toContain(`generation 2 (${versions.old}) is wanted, but does not serve. No operation is under way`);
  expect(await textOf('status')).toMatch(/^prod .* yes +2 \(not serving\)/m);

  let watched = '';
  watch.stdout.on('data', (text) => (watched += text));
  await baton.json('delete', 'prod');
  await expect.poll(() => watched).toMatch(/^deletion \S+ of prod: succeeded/m);
  watch.kill('SIGINT');
  await watch;
  expect(await textOf('reports')).toMatch(/ create +\S+ +succeeded.* roll +2 .* delete +\S+ +succeeded/s);
});
