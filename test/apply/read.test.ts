import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { lineAtFault } from '../../cli/commands/apply/check.ts';
import { readClusterFiles } from '../../cli/commands/apply/read.ts';
import { minimalSpec, thrownBy } from '../support/basics.ts';

const fileOf = (name, fields = {}) => stringify({ ...minimalSpec, name, ...fields });

function tree(files) {
  const dir = mkdtempSync(join(tmpdir(), 'baton-files-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), text);
  }
  return dir;
}

const namesIn = (...paths) => readClusterFiles(paths).map(({ spec }) => spec.name);

function refusalOf(files) {
  const dir = tree(files);
  const { code, message } = thrownBy(() => readClusterFiles([dir]));
  return `${code}: ${message.replaceAll(dir, 'DIR')}`;
}

test('a directory gives its YAML and JSON files in order, with those below it, and without hidden ones', () => {
  const dir = tree({
    't10.yml': fileOf('ten'),
    't2.YAML': fileOf('two'),
    'eu/a.json': JSON.stringify({ ...minimalSpec, name: 'below' }),
    '.github/ci.yaml': 'on: push',
    'README.md': '# Clusters',
    't2.yaml.orig': fileOf('two'),
  });
  symlinkSync(dir, join(dir, 'eu/up'));
  expect(namesIn(dir)).toEqual(['below', 'two', 'ten']);
});

test.each([
  ['LF', (text) => text],
  ['CRLF in UTF-16', (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le')],
])('a file with %s may have several documents, and empty ones between them', (_, save) => {
  const text = `---\n# Source: a\n${fileOf('a')}---\n# Source: nothing\n---\n${fileOf('b')}...\n---\n`;
  const files = readClusterFiles([tree({ 'all.yaml': save(text) })]);
  expect(files.map(({ spec, lineOf }) => [spec.name, lineOf()])).toEqual([
    ['a', 3],
    ['b', 11],
  ]);
});

test('the limit on words is for each document', () => {
  const sans = Array.from({ length: 40 }, (_, at) => `n${at}`);
  const documents = Array.from({ length: 300 }, (_, at) => fileOf(`c${at}`, { sans }));
  expect(namesIn(tree({ 'all.yaml': documents.join('---\n') }))).toHaveLength(300);
});

test.each([
  [
    'a bad field in a later document',
    { 'a.yaml': `${fileOf('a')}---\n${fileOf('b', { port: 0 })}` },
    /^BadSpec: DIR\/a.yaml: line 12: port: /,
  ],
  [
    'a missing field in a later document',
    { 'a.yaml': `${fileOf('a')}---\n${fileOf('b', { version: undefined })}` },
    /^BadSpec: DIR\/a.yaml: line 7: version: /,
  ],
  [
    'several bad files',
    { 'a.yaml': 'name: [', 'b.yaml': fileOf('b'), 'c.yaml': fileOf('c', { prot: 1 }) },
    /^BadSpec: 2 files are wrong, so nothing was changed:\n {2}DIR\/a.yaml: line 1: .*\n {2}DIR\/c.yaml: line 6: unknown field "prot"/,
  ],
  ['an empty file', { 'a.yaml': fileOf('a'), 'b.yaml': '# gone\n' }, /^BadSpec: DIR\/b.yaml: name: /],
  ['files joined without ---', { 'a.yaml': fileOf('a') + fileOf('b') }, /line 6: "name" is given twice/],
  [
    'two files with one name',
    { 'a.yaml': fileOf('a'), 'b.yaml': `# a copy\n${fileOf('a')}` },
    /^BadRequest: DIR\/a.yaml \(line 1\) and DIR\/b.yaml \(line 2\) are both for a$/,
  ],
  [
    'a directory without cluster files',
    { 'README.md': '' },
    /^BadRequest: DIR has no file that ends in .yaml/,
  ],
])('%s is refused', (_, files, words) => {
  expect(refusalOf(files)).toMatch(words);
});

test('a link that leads nowhere is refused, and not passed over', () => {
  const dir = tree({ 'a.yaml': fileOf('a') });
  symlinkSync('gone.yaml', join(dir, 'b.yaml'));
  expect(() => readClusterFiles([dir])).toThrow(/b.yaml: ENOENT/);
});

test.each([
  ['BadSpec', 'store.kind: a vault needs Postgres', 5],
  ['BadSpec', 'distribution is fixed for the life of a', 2],
  ['Downgrade', 'a runs v1.33.5, and the file says v1.33.4', 3],
  ['PortTaken', 'port 8132 is held by cluster b', 1],
  ['Unreachable', 'store on host north does not answer', 1],
])('the refusal %s "%s" is about line %i', (code, message, line) => {
  const [file] = readClusterFiles([tree({ 'a.yaml': fileOf('a') })]);
  expect(lineAtFault(file, { code, message })).toBe(line);
});
