import { expect, test } from 'vitest';
import { clusterSpec } from '../../shared/contract/cluster-file.ts';
import { parseYaml, readYaml } from '../../shared/contract/yaml.ts';
import { hostConfig } from '../../shared/host/config.ts';
import { normalFile as file, hostileFiles } from '../fuzz/hostile.ts';
import { minimalSpec, thrownBy } from '../support/basics.ts';

const parse = (content, schema = clusterSpec) => parseYaml(schema, Buffer.from(content), 'BadSpec');

test.each([
  ['in big-endian UTF-16 without a mark', Buffer.from(file, 'utf16le').swap16()],
  ['with Latin-1 in a comment', Buffer.from(`# café\n${file}`, 'latin1')],
  ['with headings that have nothing under them', `${file}labels:\nsans:\n#  - a.test\nk3s: ~\n`],
  ['with tabs after its colons', file.replaceAll(': ', ':\t')],
])('a file is read %s', (_, content) => {
  expect(parse(content)).toStrictEqual(minimalSpec);
});

test('where text is wanted, what looks like a number or a truth value is taken as typed', () => {
  expect(parse(`${file}labels: { a: 1.30, b: True, c: 007, 1.10: 1e3 }\nport: 6443\n`)).toMatchObject({
    labels: { a: '1.30', b: 'True', c: '007', '1.10': '1e3' },
    port: 6443,
  });
  const config =
    'bounds: { drain: 0 }\ncloudProviders:\n  a: { command: [/bin/a, 1.50], env: { PORT: 80 } }\n';
  expect(parse(config, hostConfig)).toMatchObject({
    bounds: { drain: 0 },
    cloudProviders: { a: { command: ['/bin/a', '1.50'], env: { PORT: '80' } } },
  });
});

test('aliases and merge keys work, and a field of its own wins over a merged one', () => {
  const config = `cloudProviders:
  a: &a { command: [/bin/a], env: &env { A: 1.0, B: b } }
  b: { <<: *a, env: { <<: [*env], B: c } }
  c: *a`;
  const { a, b, c } = parse(config, hostConfig).cloudProviders;
  expect([b, c]).toEqual([{ ...a, env: { A: '1.0', B: 'c' } }, a]);
});

test('an anchor that is defined again keeps its new meaning after an alias to the old one', () => {
  const config = `cloudProviders:
  a: &a { command: [&program /bin/a] }
  b: { command: [&program /bin/b] }
  c: *a
  d: { command: [*program] }`;
  const { a, b, c, d } = parse(config, hostConfig).cloudProviders;
  expect([c, d]).toEqual([a, b]);
});

test.each([
  [
    'an unquoted 1.30',
    file.replace('v1.33.4', '1.30'),
    'line 3: version: expected a version such as v1.37.3, got "1.30"',
  ],
  [
    'a key in capitals',
    file.replace('name', 'Name'),
    /^line 1: unknown field "Name" \(did you mean "name"\?\)$/,
  ],
  [
    'a key in snake case',
    `${file}  dsn_file: /dsn\n`,
    'line 6: unknown field "store.dsn_file" (did you mean "dsnFile"?)',
  ],
  ['a value in capitals', file.replace('kine', 'Kine'), /^line 5: store.kind: .*\(did you mean "kine"\?\)$/],
  ['a lost value', `${file}  dsnFile:\n`, 'line 6: store.dsnFile: it is empty'],
  [
    'a missing inner field',
    `${file}encryption: {}\n`,
    'line 6: encryption.configFile: expected an absolute path, got nothing',
  ],
  [
    'yes for true',
    `${file}featureGates:\n  A: yes\n`,
    'line 7: featureGates.A: expected true or false, got "yes"',
  ],
  ['curly quotes', `${file}labels:\n  tier: “gold”\n`, 'line 7: curly quotes'],
  ['a dash for two hyphens', `${file}args:\n  apiserver: [–v=2]\n`, /^line 7: .*a typographic dash/],
  ['no-break spaces', file.replace('  kind', '\u00a0\u00a0kind'), /line 5: unknown field .*no-break space/],
  ['no space after a colon', file.replace('name: ', 'name:'), /^line 1: .*no space after its colon/],
  ['an unquoted wildcard', `${file}sans:\n  - *.a.test\n`, /^line 7: .*in quotes/],
  ['a Markdown fence', `\`\`\`yaml\n${file}\`\`\`\n`, /^line 1: .*Markdown fence/],
  ['a template', `${file}host: {{ host }}\n`, /^line 6: .*template/],
  [
    'Latin-1 in a value',
    Buffer.from(`# é\n${file}labels: { a: café }`, 'latin1'),
    'line 7: these bytes are not UTF-8',
  ],
  ['a merge of text', `${file}labels:\n  <<: a\n`, 'line 7: "<<" can only merge objects'],
])('a file with %s is refused with the cause and the line', (_, content, words) => {
  expect(thrownBy(() => parse(content)).message).toMatch(words);
});

test.each(hostileFiles)('a file with %s is refused at a limit', (_, make, words) => {
  expect(thrownBy(() => parse(make()))).toEqual({ code: 'BadSpec', message: expect.stringContaining(words) });
});

test('a file may have as many labels as the limit says', () => {
  const labels = Object.fromEntries(
    Array.from({ length: 1000 }, (_, at) => [`${at}`.padEnd(253, 'k'), 'v'.repeat(253)]),
  );
  expect(parse(JSON.stringify({ ...minimalSpec, labels }, null, 2)).labels).toEqual(labels);
});

test('a file without end is read only up to the limit', () => {
  const { message } = thrownBy(() => readYaml(clusterSpec, '/dev/zero', 'BadSpec'));
  expect(message).toBe('/dev/zero: a file may have 1048576 bytes, and this has more');
});
