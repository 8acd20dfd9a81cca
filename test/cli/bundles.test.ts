// What the build makes a process load.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import quickVerbs from '../../cli/quick-verbs.json' with { type: 'json' };

const dist = dirname(fileURLToPath(new URL('../../dist/baton.js', import.meta.url)));
const sourceOf = (file) => readFileSync(join(dist, file), 'utf8');

test.each(quickVerbs)('`baton %s` needs no chunk', async (verb) => {
  const env = { NODE_DEBUG: 'esm' };
  const { stdout, stderr } = await execa(process.execPath, [join(dist, 'baton.js'), verb, '--help'], { env });
  expect(stdout).toContain(`Usage: baton ${verb}`);
  expect(new Set(stderr.match(/(?<=\/dist\/)[\w-]+\.js/g))).toEqual(
    new Set(['baton.js', 'quick-commands.js']),
  );
});

test('no program has a character for which V8 would keep its whole source in two bytes each', () => {
  const programs = readdirSync(dist).filter((file) => file.endsWith('.js') && file !== 'page.js');
  expect(programs.filter((file) => /[\u0100-\uffff]/.test(sourceOf(file)))).toEqual([]);
});

test("only the library has the schemas' descriptions", async () => {
  const { clusterStatus } = await import(join(dist, 'index.js'));
  const { description } = clusterStatus.shape.name;
  expect(description).toEqual(expect.any(String));
  expect(sourceOf('quick-commands.js').includes(`describe(${JSON.stringify(description)})`)).toBe(false);
});
