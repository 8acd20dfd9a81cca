import { expect, test } from 'vitest';
import { newestPair, testedPair } from '../../cli/commands/demo/versions.ts';

const known = ['v1.32.3', 'v1.34.0', 'v1.33.4', 'v1.34.10', 'v1.33.2', 'v1.35.0-rc.1', 'v1.37.3', 'dev'];

test.each([
  [{}, { from: 'v1.33.4', to: 'v1.34.10' }],
  [{ to: 'v1.33.2' }, { from: 'v1.32.3', to: 'v1.33.2' }],
  [{ from: 'v1.36.1' }, { from: 'v1.36.1', to: 'v1.37.3' }],
  [{ to: 'v1.37.3' }, undefined],
])('asked for %j, the demo takes the newest patches of two consecutive minors', (asked, pair) => {
  expect(newestPair(known, asked)).toEqual(pair);
});

test('with nothing at hand it takes tested versions, or asks for the other flag', () => {
  expect(testedPair({ to: 'v1.36.1' })).toEqual({ from: 'v1.35.12', to: 'v1.36.1' });
  expect(() => testedPair({ from: 'v1.99.0' })).toThrow('the minor after v1.99.0: name one with --to');
});
