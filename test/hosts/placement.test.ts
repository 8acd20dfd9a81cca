import { expect, test } from 'vitest';
import { pickHost } from '../../services/roll-scheduler/hosts/pick.ts';
import { thrownBy } from '../support/basics.ts';

const host = (name, gigabytes, fields = {}) => ({
  name,
  up: true,
  cordoned: false,
  clusters: [],
  availableBytes: gigabytes * 2 ** 30,
  ...fields,
});

test('the host with the fewest clusters wins, and then the one with the most memory', () => {
  expect(
    pickHost([host('a', 64, { clusters: ['x'] }), host('b', 2), host('c', 4), host('d', 0.5)], undefined),
  ).toBe('c');
});

test('a host that is named need not have room by the estimate', () => {
  expect(pickHost([host('a', 0.5), host('b', 8)], 'a')).toBe('a');
});

test('a refusal says what is wrong with each host', () => {
  const hosts = [host('a', 0.5), host('b', 8, { cordoned: true }), host('c', 8, { up: false })];
  expect(thrownBy(() => pickHost(hosts, undefined))).toEqual({
    code: 'NoRoom',
    message:
      'no host can take it: a has 512 MB free, and two slots need 1024; b is cordoned; c does not answer',
  });
  expect(thrownBy(() => pickHost(hosts, 'd')).code).toBe('UnknownHost');
});
