// @module-tag real

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { tempDir } from '../support/basics.ts';
import { smallStack } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';

const cluster = 'prod';
const spec = { name: cluster, stack: smallStack };
let baton;

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s' } });
});
afterAll(() => baton?.destroy());

it.each([
  ['rolled', () => baton.json('roll', cluster)],
  ['started again', () => baton.json('delete', cluster).then(() => baton.apply(spec))],
])('what was ejected does not run once Baton has %s the cluster', async (_, change) => {
  await baton.apply(spec);
  const { dir } = await baton.json('eject', cluster, '--out', tempDir());
  await change();
  await baton.json('delete', cluster);
  expect(await execa(join(dir, 'run.sh'), { reject: false, timeout: 20_000 })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('eject it again'),
  });
  expect(existsSync(join(dir, 'etcd'))).toBe(false);
});
