import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, statSync, symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { packManifests, unpackManifests } from '../../services/slot-placer/replicas/manifests.ts';
import { ManifestFiles, objectsIn } from '../../services/tenant-watcher/addons/manifest-files.ts';
import { Layout } from '../../shared/host/layout.ts';
import { eventually, tempDir, writeFile } from '../support/basics.ts';

const map = (name) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n  word: café\n`;
const two = `${map('one')}---\n# Nothing here.\n---\n${map('2')}`;
const read = (bytes) => objectsIn(Buffer.from(bytes)).map(({ name, text }) => [name, parse(text).data]);

describe('a manifest', () => {
  it.each([
    ['as it is', two],
    ['with CRLF and a byte order mark', `\ufeff${two.replaceAll('\n', '\r\n')}`],
    ['in UTF-16', Buffer.from(`\ufeff${two}`, 'utf16le')],
    ['between separators', `---\n${two}...\n---\n`],
    [
      'as a list in JSON',
      JSON.stringify({ kind: 'List', items: ['one', '"2"'].map((name) => parse(map(name))) }, null, '\t'),
    ],
  ])('is read %s', (_, bytes) => {
    expect(read(bytes)).toEqual(['one', '2'].map((name) => [name, { word: 'café' }]));
  });

  it("keeps the spelling of a list's items, and what they share", () => {
    const text = `kind: List\nitems:\n- {apiVersion: v1, kind: A, metadata: {name: a}, x: &x {mode: 0644, on: "yes", n: ~}}\n- {apiVersion: v1, kind: A, metadata: {name: b}, x: *x}`;
    const values = objectsIn(Buffer.from(text)).map((each) =>
      Object.values(parse(each.text, { version: '1.1' }).x),
    );
    expect(values).toEqual([
      [0o644, 'yes', null],
      [0o644, 'yes', null],
    ]);
  });

  it.each([
    ['a: secret\n  b: secret', /^line 1: this is not YAML \([a-z ]+\)$/],
    [`\`\`\`yaml\n${map('a')}`, 'the line has a Markdown fence'],
    [`${map('a')}---\nkind: Secret\n`, 'line 8: expected an object with a valid apiVersion'],
    ['apiVersion: v1\nkind: Pod\nmetadata: {generateName: a}', 'a valid metadata.name'],
    ['apiVersion: ../../x\nkind: Pod\nmetadata: {name: a}', 'a valid apiVersion'],
    ['- a', 'line 1: expected an object'],
    [Buffer.from(map('a'), 'latin1'), 'line 6: these bytes are not UTF-8'],
  ])('is refused with its line: %j', (text, cause) => {
    expect(() => read(text)).toThrow(cause);
  });
});

it('a directory gives its manifests, without hidden, skipped and other files', () => {
  const dir = tempDir();
  for (const name of ['b.yaml', 'a/c.JSON', '.d.yaml', '.git/e.yaml', 'f.yml', 'f.yml.skip', 'README.md'])
    writeFile(join(dir, name), map('x'));
  symlinkSync('nowhere', join(dir, 'g.yaml'));
  expect(new ManifestFiles(dir).list().map(({ file, problem }) => [file, problem])).toEqual([
    ['a/c.JSON', undefined],
    ['b.yaml', undefined],
    ['g.yaml', 'it cannot be read (ENOENT)'],
  ]);
});

describe('a new replica', () => {
  const host = () => ({ layout: new Layout(tempDir()) });
  const at = ({ layout }, file = '') => layout.cluster('prod', 'manifests', file);

  it('gets the files with their times, and keeps an older one of its own aside', () => {
    const [from, to] = [host(), host()];
    utimesSync(writeFile(at(to, 'a.yaml'), 'old'), 1, 1);
    utimesSync(writeFile(at(from, 'a.yaml'), 'new'), 2, 2);
    unpackManifests(to, 'prod', packManifests(from, 'prod'));
    expect(readdirSync(at(to)).map((file) => readFileSync(at(to, file), 'utf8'))).toEqual(['new', 'old']);
    expect(statSync(at(to, 'a.yaml')).mtimeMs).toBe(2000);
  });

  it('must already have a file that is too large to send', () => {
    const [from, to] = [host(), host()];
    writeFile(at(from, 'big.yaml'), randomBytes(300_000));
    const unpack = () => unpackManifests(to, 'prod', packManifests(from, 'prod'));
    expect(unpack).toThrow(`too large to send: copy it to ${at(to, 'big.yaml')}`);
    writeFile(at(to, 'big.yaml'), 'copied');
    expect(unpack).not.toThrow();
  });
});

describe('waiting for a change of the manifests', () => {
  function waiting(dir) {
    const change = new ManifestFiles(dir).nextChange();
    onTestFinished(() => change.abort());
    return change.signal;
  }

  it.each([
    ['the first file', [], 'one.yaml'],
    ['an edit', ['one.yaml'], 'one.yaml'],
    ['an edit below the directory', ['net/work/one.yaml'], 'net/work/one.yaml'],
  ])('ends with %s', async (_, present, written) => {
    const dir = join(tempDir(), 'manifests');
    for (const file of present) writeFile(join(dir, file), map('one'));
    const changed = waiting(dir);
    expect(changed.aborted).toBe(false);
    writeFile(join(dir, written), map('two'));
    await eventually(() => expect(changed.aborted).toBe(true));
  });

  it('gives way to polling if a link leads elsewhere', () => {
    const dir = tempDir();
    symlinkSync(writeFile(join(tempDir(), 'one.yaml'), map('one')), join(dir, 'one.yaml'));
    expect(waiting(dir).aborted).toBe(true);
  });
});
