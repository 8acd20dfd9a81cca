import { expect, test } from 'vitest';
import { judge, leaseAge } from '../../services/host-authority/conditions.ts';

const serving = {
  selectedSlot: 'a',
  activeSlot: 'a',
  frontBackend: '127.0.0.1:12001',
  lease: { stale: false },
};
const rolling = { selectedSlot: 'b' };
const drifted = { drift: 'kine is not running' };
const stale = { lease: { stale: true } };
const noSlot = { selectedSlot: undefined, activeSlot: undefined };
const noBackend = { frontBackend: undefined };

const judged = (...faults) => judge(Object.assign({ ...serving }, ...faults));
const summary = (verdicts) =>
  Object.fromEntries(verdicts.map((each) => [each.type, `${each.status} ${each.reason}`]));

const steady = { Rolling: 'False Steady', Drifted: 'False NoDrift', LeaseStale: 'False LeaseFresh' };
const isRolling = { Rolling: 'True SlotMismatch' };
const isDrifted = { Drifted: 'True SlotDrift' };
const isStale = { LeaseStale: 'True LeaseNotRenewing' };

test.each([
  ['serves', [], 'True Serving', {}],
  ['serves with no slot selected', [{ selectedSlot: undefined }], 'True Serving', {}],
  ['has another slot selected', [rolling], 'False Rolling', isRolling],
  ['has a slot selected and none active', [{ activeSlot: undefined }], 'False Rolling', isRolling],
  ['has drifted', [drifted], 'False Drifted', isDrifted],
  ['has a stale lease', [stale], 'False LeaseStale', isStale],
  ['rolls and has drifted', [rolling, drifted], 'False Rolling', { ...isRolling, ...isDrifted }],
  ['rolls with a stale lease', [rolling, stale], 'False Rolling', { ...isRolling, ...isStale }],
  ['has drifted, with a stale lease', [drifted, stale], 'False Drifted', { ...isDrifted, ...isStale }],
  [
    'has all three faults',
    [rolling, drifted, stale],
    'False Rolling',
    { ...isRolling, ...isDrifted, ...isStale },
  ],
  ['has no active slot', [noSlot], 'False NotReady', {}],
  ['has no backend', [noBackend], 'False NotReady', {}],
])('the conditions of an installation that %s', (_, faults, Ready, raised) => {
  expect(summary(judged(...faults))).toEqual({ Ready, ...steady, ...raised });
});

test('the message names the first of: rolling, drifted, stale, no active slot, no backend', () => {
  const faults = [noBackend, noSlot, stale, drifted, rolling];
  expect(faults.map((_, index) => judged(...faults.slice(0, index + 1))[0].message)).toEqual([
    'the front has no backend',
    'no slot is active',
    'the controller lease is not being renewed',
    'kine is not running',
    'slot b is selected, and none is active',
  ]);
});

test.each([
  [10_000, { stale: false, staleInMs: 30_000 }],
  [40_000, { stale: false, staleInMs: 0 }],
  [40_001, { stale: true }],
])('a lease that was renewed %i ms ago is %j', (ageMs, age) => {
  const renewTime = '2030-01-01T00:00:00.000000Z';
  expect(leaseAge(renewTime, Date.parse(renewTime) + ageMs, 40_000)).toEqual(age);
});

test('a lease that is missing or was never renewed is not stale', () => {
  expect(leaseAge(undefined, Date.now(), 40_000)).toEqual({ stale: false });
});

test('a lease that could not be read is Unknown, and a front without a backend names the part at fault', () => {
  const verdicts = judged(noBackend, { frontFault: 'the relay is not running', lease: {} });
  expect(summary(verdicts)).toEqual({
    Ready: 'False NotReady',
    ...steady,
    LeaseStale: 'Unknown LeaseUnreadable',
  });
  expect(verdicts[0].message).toBe('the front has no backend: the relay is not running');
});
