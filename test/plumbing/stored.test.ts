import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { readStored, writeStored } from '../../shared/system/stored.ts';
import { modeOf, tempDir, thrownBy, writeFile } from '../support/basics.ts';

const { parse } = z.object({ port: z.number() });
const newPath = () => join(tempDir(), 'state', 'thing.json');

test('what is stored carries its format, is private, and reads back', () => {
  const path = newPath();
  writeStored(path, { port: 1 });
  writeStored(path, { port: 2 });
  expect(readStored(path, parse)).toEqual({ port: 2 });
  expect(JSON.parse(readFileSync(path, 'utf8')).format).toBe(1);
  expect([modeOf(dirname(path)), modeOf(path)]).toEqual([0o700, 0o600]);
  expect(readdirSync(dirname(path))).toEqual(['thing.json']);
});

test('a file that was never written is no error', () => {
  expect(readStored(newPath(), parse)).toBeUndefined();
});

test.each([
  ['is empty', '', 'it is not JSON'],
  ['is cut short', '{"format":1,"po', 'it is not JSON'],
  ['is garbled around a password', '{"password":hunter2}', 'it is not JSON'],
  ['has a newer format', '{"format":2,"port":1}', 'it has format 2, and this Baton reads format 1'],
  ['has no format', '{"port":1}', 'this Baton reads format 1'],
  ['has a field of the wrong type', '{"format":1,"port":"hunter2"}', 'port'],
])('a file that %s is refused by name, not quoted, and left untouched', (_, content, why) => {
  const path = writeFile(newPath(), content);
  const { code, message } = thrownBy(() => readStored(path, parse));
  expect(code).toBe('DamagedState');
  expect(message).toContain(`${path} cannot be read`);
  expect(message).toContain(why);
  expect(message).not.toContain('hunter2');
  expect(readFileSync(path, 'utf8')).toBe(content);
});
