import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isOpen, maintenanceWindows, nextOpening } from '../../shared/contract/window.ts';
import { seeded } from '../support/basics.ts';

const berlin = (from, to, days) => [{ from, to, days, timeZone: 'Europe/Berlin' }];

// In 2030, Berlin's clocks go from 02:00 to 03:00 on 31 March, and from 03:00 to 02:00 on 27 October.
test.each([
  ['in winter', berlin('04:00', '05:00'), '2030-03-29T12:00', '2030-03-30T03:00'],
  ['across the change to summer', berlin('04:00', '05:00'), '2030-03-30T12:00', '2030-03-31T02:00'],
  ['if it begins in the skipped hour', berlin('02:30', '04:00'), '2030-03-30T12:00', '2030-03-31T01:00'],
  ['if all of it is skipped', berlin('02:10', '02:50', ['Sun']), '2030-03-30T12:00', '2030-04-07T00:10'],
  ['in the repeated hour', berlin('02:10', '02:50'), '2030-10-26T12:00', '2030-10-27T00:10'],
  ['when that comes again', berlin('02:10', '02:50'), '2030-10-27T00:50', '2030-10-27T01:10'],
  [
    'past the midnight after its day',
    berlin('22:00', '04:00', ['sunday']),
    '2030-01-07T01:00',
    '2030-01-07T01:00',
  ],
  ['at its end', berlin('22:00', '04:00', ['Sun']), '2030-01-07T03:00', '2030-01-13T21:00'],
  [
    'of several',
    [...berlin('20:00', '21:00'), ...berlin('15:00', '16:00')],
    '2030-01-07T12:00',
    '2030-01-07T14:00',
  ],
  ['without any', undefined, '2030-01-07T12:00', '2030-01-07T12:00'],
])('the next opening %s', (_, windows, now, opening) => {
  expect(new Date(nextOpening(windows, Date.parse(`${now}Z`)))).toEqual(new Date(`${opening}Z`));
});

test('a window is open at its next opening, and at no time before', () => {
  const time = fc.nat(1439).map((minutes) => new Date(minutes * 60_000).toISOString().slice(11, 16));
  const window = fc.record({
    from: time,
    to: time,
    days: fc.subarray(['Mon', 'Sat', 'Sun'], { minLength: 1 }),
    timeZone: fc.constantFrom('Europe/Berlin', 'America/Santiago', 'Australia/Lord_Howe', 'Asia/Kathmandu'),
  });
  const nearChange = fc.integer({ min: Date.parse('2030-03-25'), max: Date.parse('2030-04-08') });
  fc.assert(
    fc.property(window, nearChange, fc.nat(999), (one, now, share) => {
      fc.pre(one.from !== one.to);
      const at = nextOpening([one], now);
      expect(isOpen([one], at)).toBe(true);
      if (at > now)
        for (const earlier of [at - 1, now + Math.floor(((at - now) * share) / 1000)])
          expect(isOpen([one], earlier)).toBe(false);
    }),
    seeded,
  );
});

test.each([
  [[], 'no window ever opens'],
  [berlin('02:00', '2:00'), 'the window never opens'],
  [berlin('24:00', '00:00'), 'the window never opens'],
  [berlin('02:00', '03:00', []), 'the window never opens'],
  [berlin('02:00', '25:00'), 'a time of day'],
  [berlin('02:00', '03:00', ['Caturday']), 'a day such as'],
  [[{ from: '02:00', to: '03:00', timeZone: 'BST' }], 'a time zone such as'],
])('%j is refused', (windows, why) => {
  expect(maintenanceWindows.safeParse(windows).error.message).toContain(why);
});
