import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  compareVersions,
  parseVersion,
  tagOf,
  tryParseVersion,
  versionIn,
} from '../../shared/contract/version.ts';
import { seeded, thrownBy } from '../support/basics.ts';

test.each([
  ['v1.21.14', 'v1.21.14'],
  ['1.34.3', 'v1.34.3'],
  [' V1.34.3\n', 'v1.34.3'],
  ['v1.34.0-rc.1', 'v1.34.0-rc.1'],
  ['v1.21.2-rc1+k3s2', 'v1.21.2-rc1+k3s2'],
  ['v1.21.2-rc1-k3s2', 'v1.21.2-rc1+k3s2'],
  ['v1.33.4-k3s1', 'v1.33.4+k3s1'],
  ['v1.33.4%2Bk3s1', 'v1.33.4+k3s1'],
])('%j is shown as the tag %s', (spelling, tag) => {
  expect(tagOf(parseVersion(spelling))).toBe(tag);
});

test.each(['', 'latest', '1.34', 'v1.34.x', 'v1.34.3.1', 'v1.34.3-', 'v1.34.3/../x', 'v1.34.3 v1.34.4'])(
  '%j is not a version',
  (text) => {
    expect(tryParseVersion(text)).toBeUndefined();
    expect(thrownBy(() => parseVersion(text)).code).toBe('BadRequest');
  },
);

test('versions order by number, with candidates before their release and builds after it', () => {
  const ordered = [
    ...['v1.9.0', 'v1.21.2-alpha.3', 'v1.21.2-rc1+k3s2', 'v1.21.2-rc2+k3s1', 'v1.21.2-rc10+k3s1', 'v1.21.2'],
    ...['v1.21.2+k3s1', 'v1.21.2+k3s2', 'v1.21.2+k3s10', 'v1.21.3', 'v1.21.14', '1.34.3', 'v2.0.0'],
  ];
  const signs = (compare) => ordered.map((a) => ordered.map((b) => Math.sign(compare(a, b)) || 0));
  expect(signs(compareVersions)).toEqual(signs((a, b) => ordered.indexOf(a) - ordered.indexOf(b)));
});

test('any two versions, however they are spelt, order as their numbers do', () => {
  const release = fc.record({
    numbers: fc.array(fc.constantFrom(1, 2, 9, 10, 14, 100), { minLength: 4, maxLength: 4 }),
    prefix: fc.constantFrom('v', ''),
    plus: fc.constantFrom('+', '-', '%2B'),
  });
  const spell = ({ numbers, prefix, plus }) =>
    `${prefix}${numbers.slice(0, 3).join('.')}${plus}k3s${numbers[3]}`;
  const rank = ({ numbers }) => numbers.reduce((sum, number) => sum * 1000 + number);
  const property = fc.property(release, release, (a, b) => {
    expect(Math.sign(compareVersions(spell(a), spell(b)))).toBe(Math.sign(rank(a) - rank(b)));
    expect(tagOf(parseVersion(spell(a)))).toBe(spell({ ...a, prefix: 'v', plus: '+' }));
  });
  fc.assert(property, seeded);
});

test.each([
  ['Kubernetes v1.33.4\n', 'v1.33.4'],
  ['k3s version v1.33.4+k3s1 (148243c4)\ngo version go1.24.5\n', 'v1.33.4+k3s1'],
  ['etcd Version: 3.6.4\nGit SHA: 5400cdc\n', 'v3.6.4'],
  ['unknown flag: --version', undefined],
])('the version in the output %j is %s', (output, tag) => {
  expect(versionIn(output)).toBe(tag);
});
