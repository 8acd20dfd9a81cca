import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { errorCodes } from '../../shared/system/errors.ts';

test('docs/reference/errors.md has one row for each code, in alphabetical order, with a meaning and a remedy', () => {
  const page = readFileSync(new URL('../../docs/reference/errors.md', import.meta.url), 'utf8');
  const rows = [...page.matchAll(/^\| `(\w+)` \| [^|\n]+ \| [^|\n]+ \|$/gm)].map(([, code]) => code);
  expect(rows).toEqual(errorCodes.toSorted((a, b) => a.localeCompare(b, 'en')));
});
