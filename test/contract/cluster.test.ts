import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stackOf } from '../../shared/contract/cluster.ts';
import { clusterSpec } from '../../shared/contract/cluster-file.ts';
import { parseYaml, readYaml } from '../../shared/contract/yaml.ts';
import { minimalSpec, tempDir, thrownBy, writeFile } from '../support/basics.ts';

const file = 'name: prod\ndistribution: kubernetes\nversion: v1.33.4\nstore:\n  kind: kine\n';
const parse = (content) => parseYaml(clusterSpec, Buffer.from(content), 'BadSpec');
const complaint = (content) => thrownBy(() => parse(content)).message;

test.each([
  ['as YAML', file],
  ['as JSON', JSON.stringify(minimalSpec, null, '\t')],
  ['with a byte order mark', `\ufeff${file}`],
  ['with CRLF line ends', file.replaceAll('\n', '\r\n')],
  ['in UTF-16', Buffer.from(`\ufeff${file}`, 'utf16le')],
  ['between document markers and comments', `# production\n---\n${file}---\n# the end\n`],
  ['without the v of its version', file.replace('v1.', '1.')],
])('the smallest cluster file is read %s', (_, content) => {
  expect(parse(content)).toEqual(minimalSpec);
});

test.each([
  ['a misspelt field', `${file}lables:\n  tier: gold\n`, 'line 6: unknown field "lables"'],
  ['a misspelt inner field', `${file}  dsnfile: /dsn\n`, 'line 6: unknown field "store.dsnfile"'],
  ['a fault after CRLF', `${file}prot: 1\n`.replaceAll('\n', '\r\n'), 'line 6: unknown field "prot"'],
  [
    'an unquoted 1.30',
    file.replace('v1.33.4', '1.30'),
    'line 3: version: expected a version such as v1.37.3',
  ],
  [
    'an unknown store',
    file.replace('kine', 'mysql'),
    'line 5: store.kind: expected "kine" or "etcd", got "mysql"',
  ],
  ['a name that is no DNS label', file.replace('prod', 'Prod.1'), 'line 1: name: expected a DNS label'],
  ['a repeated field', `${file}name: other\n`, 'line 6: "name" is given twice, first on line 1'],
  ['a tab for indentation', file.replace('  kind', '\tkind'), 'line 5: Tabs are not allowed'],
  ['a second document', `${file}---\n${file}`, 'line 6: expected one YAML document'],
  ['a port out of range', `${file}port: 65536\n`, 'line 6: port: '],
  [
    'a loopback endpoint',
    `${file}advertiseAddress: 127.0.0.1\n`,
    'line 6: advertiseAddress: Kubernetes takes no',
  ],
  [
    'an argument that is no flag',
    `${file}args:\n  apiserver:\n    - --v=2\n    - --v 2\n`,
    'line 9: args.apiserver.1: expected --flag or --flag=value, got "--v 2"',
  ],
  [
    'a DSN for etcd',
    `${file.replace('kine', 'etcd')}  dsnFile: /dsn\n`,
    'line 6: store.dsnFile: only kine takes a dsnFile',
  ],
  ['an unknown link', `${file}links: [ssh]\n`, 'line 6: links.0: expected "apiserver" or "openbao"'],
  ['a link to no vault', `${file}links: [openbao]\n`, 'line 6: links: the openbao link needs a vault'],
  [
    'a URL as a SAN',
    `${file}sans: ['https://a.test']\n`,
    'line 6: sans.0: expected an IP address or a DNS name',
  ],
  [
    'k3s without its suffix',
    file.replace('kubernetes', 'k3s'),
    'line 3: version: expected a k3s release such as v1.33.4+k3s1',
  ],
  [
    'a custom distribution with no name',
    file.replace('kubernetes', 'custom'),
    'line 2: distribution: custom must name',
  ],
  ["k3s's settings for upstream", `${file}k3s: {}\n`, 'line 6: k3s: it needs distribution k3s'],
  [
    'feature gates in two places',
    `${file}featureGates: { A: true }\nargs: { scheduler: [--feature-gates=B=true] }\n`,
    'line 6: featureGates: args also has',
  ],
])('%s is refused with its line', (_, content, words) => {
  expect(complaint(content)).toContain(words);
});

test('an empty file is refused with the fields that it lacks', () => {
  expect(complaint('')).toMatch(/^name: .*got nothing; distribution: .*; version: .*; store: /);
});

test('a DSN that was written in place of its file is not repeated in the refusal', () => {
  const message = complaint(`${file}  dsnFile: postgres://kine:hunter2@db.example/kine\n`);
  expect(message).toContain('line 6: store.dsnFile');
  expect(message).not.toContain('hunter2');
});

test.each([
  ['[]', 'the stack is empty'],
  ['[store, front]', 'the stack has no server'],
  ['[store, server]', 'a server needs a front'],
  ['[front, server]', 'a server needs a store'],
  ['[store, vault, front, server]', 'a vault needs a Postgres database'],
])('on etcd, the stack %s is refused: %s', (stack, why) => {
  expect(complaint(`${file.replace('kine', 'etcd')}stack: ${stack}\n`)).toBe(`line 6: stack: ${why}`);
});

test('a stack starts in a fixed order, and has both controllers unless the file says otherwise', () => {
  expect(stackOf(parse(`${file}stack: [server, front, store]`))).toEqual(['store', 'front', 'server']);
  expect(stackOf(parse(file))).toEqual(['store', 'front', 'server', 'controllerManager', 'scheduler']);
});

test('a fault in a file on disk, or its absence, is reported with its path', () => {
  const path = join(tempDir(), 'prod.yaml');
  const read = () => readYaml(clusterSpec, path, 'BadSpec');
  expect(thrownBy(read)).toEqual({ code: 'BadSpec', message: expect.stringContaining(`${path}: ENOENT`) });
  writeFile(path, `${file}prot: 1\n`);
  expect(thrownBy(read)).toEqual({
    code: 'BadSpec',
    message: `${path}: line 6: unknown field "prot" (did you mean "port"?)`,
  });
});

test.each([
  [{ distribution: 'k3s', version: 'v1.33.4+k3s1' }, 'terminate is not for k3s'],
  [{ distribution: 'custom', custom: 'kcp' }, 'terminate is not for a custom server'],
  [{ args: { apiserver: ['--tls-min-version=VersionTLS10'] } }, 'cannot honour --tls-min-version'],
  [
    { args: { apiserver: ['--requestheader-group-headers='] } },
    'cannot honour an empty --requestheader-group-headers',
  ],
])('a terminating front is refused with %j', (fields, why) => {
  expect(clusterSpec.safeParse({ ...minimalSpec, ...fields, front: 'terminate' }).error.message).toContain(
    why,
  );
});
