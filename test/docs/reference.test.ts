import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { commandsPage } from '../../scripts/reference/commands.ts';
import { fieldsOf, fieldsPage } from '../../scripts/reference/fields.ts';
import { schemas } from '../../scripts/reference/schemas.ts';

test.each([
  ['commands.md', commandsPage],
  ['fields.md', fieldsPage],
])('docs/reference/%s is what `npm run schemas` writes', (name, page) => {
  expect(readFileSync(new URL(`../../docs/reference/${name}`, import.meta.url), 'utf8')).toBe(page());
});

test.each(Object.keys(schemas))('each field of the schema %s has a description', (name) => {
  const fields = fieldsOf(schemas[name]);
  expect(fields).not.toEqual([]);
  expect(fields.filter(({ schema }) => !schema.description?.endsWith('.')).map(({ path }) => path)).toEqual(
    [],
  );
});

test('fields are found inside objects, lists and maps', () => {
  expect(fieldsOf(schemas.cluster).map(({ path }) => path)).toEqual(
    expect.arrayContaining(['store.external.endpoint', 'windows[].timeZone']),
  );
  expect(fieldsOf(schemas['host-config']).map(({ path }) => path)).toContain('installations.*.slots.*.port');
});
