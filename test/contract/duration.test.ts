import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatDuration, longestDurationMs, tryParseDuration } from '../../shared/contract/duration.ts';
import { seeded } from '../support/basics.ts';

test.each([
  ['0', 0],
  ['0s', 0],
  ['90s', 90_000],
  ['1h30m', 5_400_000],
  ['1.5h', 5_400_000],
  ['.5s', 500],
  ['1m5ms', 60_005],
  ['2000µs', 2],
])('%s is %i ms, as in Go', (text, ms) => {
  expect(tryParseDuration(text)).toBe(ms);
});

test.each(['', '60', 's', '1d', '-5s', '1h 30m', '5s ', '1S', '1e3s', '1h30'])(
  '%j is no duration',
  (text) => {
    expect(tryParseDuration(text)).toBeUndefined();
  },
);

test('a duration is written in its shortest form', () => {
  expect([0, 25, 1200, 600_000, 5_400_000].map(formatDuration)).toEqual([
    '0s',
    '25ms',
    '1.2s',
    '10m',
    '1h30m',
  ]);
});

test('any duration reads back as it was written', () => {
  const property = fc.property(fc.nat(longestDurationMs), (ms) => {
    expect(tryParseDuration(formatDuration(ms))).toBe(ms);
  });
  fc.assert(property, seeded);
});
