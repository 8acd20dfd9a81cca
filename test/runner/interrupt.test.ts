// @module-tag real
// @module-tag ci

import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { Layout } from '../../shared/host/layout.ts';
import { ownProcesses } from '../../shared/host/processes.ts';
import { isAlive } from '../../shared/system/procfs.ts';

test('an installation goes when the test that started it is killed', async () => {
  const source = `import { Installation } from '${new URL('../support/installation.ts', import.meta.url)}';
    console.log((await Installation.start()).layout.root);`;
  const tester = execa(process.execPath, ['--import', 'tsx', '--input-type=module', '--eval', source], {
    reject: false,
  });
  const [root] = await once(createInterface(tester.stdout), 'line');
  const running = ownProcesses(new Layout(root));
  expect(running.map(({ name }) => name)).toContain('slot-placer');

  tester.kill('SIGKILL');
  await expect.poll(() => [running.filter(isAlive), existsSync(root)]).toEqual([[], false]);
});
