import { closeSync, openSync, readdirSync, readFileSync, statSync, truncateSync, writeSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { lastWords, rotate, rotateIfLarge, tail } from '../../shared/system/logs.ts';
import { tempDir, writeFile } from '../support/basics.ts';

const logWith = (...lines) =>
  writeFile(join(tempDir(), 'member.log'), lines.map((line) => `${line}\n`).join(''));

test('rotation keeps the last three runs, and an empty log pushes none of them out', () => {
  const path = logWith();
  for (const run of ['one', 'two', 'three', 'four', '']) rotate(writeFile(path, run));
  expect([1, 2, 3].map((age) => readFileSync(`${path}.${age}`, 'utf8'))).toEqual(['four', 'three', 'two']);
  expect(readdirSync(dirname(path))).toHaveLength(4);
});

test('a log in use is rotated only when large, and its writer goes on in the emptied file', () => {
  const path = logWith('early');
  const writer = openSync(path, 'a');
  onTestFinished(() => closeSync(writer));
  rotateIfLarge(path);
  expect(readdirSync(dirname(path))).toEqual(['member.log']);

  truncateSync(path, 16 << 20);
  rotateIfLarge(path);
  writeSync(writer, 'late\n');
  expect(readFileSync(path, 'utf8')).toBe('late\n');
  expect(statSync(`${path}.1`).size).toBe(16 << 20);
});

test('a tail is the last lines that say something, with secrets hidden', () => {
  expect(tail(logWith('one', 'two', '', 'dial postgres://kine:hunter2@db/kine'), 2)).toEqual([
    'two',
    'dial <dsn>',
  ]);
});

test('a missing log has no lines', () => {
  expect(tail(join(tempDir(), 'missing.log'), 5)).toEqual([]);
});

test('a tail drops the line that its byte bound cuts', () => {
  expect(tail(logWith('postgres://kine:hunter2@db/kine', 'last'), 5, 25)).toEqual(['last']);
});

test('a tail that begins inside a key shows none of the key', () => {
  const key = ['-----BEGIN EC PRIVATE KEY-----', 'hunter2', 'hunter2', '-----END EC PRIVATE KEY-----'];
  const lines = tail(logWith(...key, 'last'), 5, 55);
  expect(lines.at(-1)).toBe('last');
  expect(lines).not.toContain('hunter2');
});

test("a program's last words are its error, not the pages of usage behind it", () => {
  const usage = Array(300).fill('      --some-flag string   what it does');
  expect(lastWords(logWith('starting', 'Error: unknown flag: --nope', ...usage))).toBe(
    'Error: unknown flag: --nope',
  );
});

test('without an error line they are its last three lines, kept short', () => {
  expect(lastWords(logWith('one', 'two', 'three', 'four'))).toBe('two | three | four');
  expect(lastWords(logWith('x'.repeat(5000)))).toHaveLength(800);
  expect(lastWords(logWith())).toBe('(its log is empty)');
});
