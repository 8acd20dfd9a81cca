import fc from 'fast-check';
import { expect, test } from 'vitest';
import { advanceFleet, steerBy } from '../../services/roll-scheduler/fleet/machine.ts';
import { select } from '../../services/roll-scheduler/fleet/select.ts';
import { membersIn, summaryOf } from '../../services/roll-scheduler/fleet/state.ts';
import { seeded } from '../support/basics.ts';
import { candidate, requestOf } from './support.ts';

function fleetOf(fields, hosts) {
  const request = requestOf({ soak: '3s', ...fields });
  return {
    request,
    members: select(
      request,
      hosts.map((host, index) => candidate(`c${index}`, {}, host)),
    ),
    unreachable: [],
    wave: 0,
    startedAt: '',
  };
}

/** One second, in which `see` gives each member's sighting. */
const tick = (fleet, second, see) =>
  advanceFleet(fleet, new Map(fleet.members.map((each) => [each.cluster, see(each)])), second * 1000);

function allWell({ state, roll }) {
  if (state === 'rolling') return { of: 'roll', roll, report: { outcome: 'succeeded' } };
  return { of: state === 'fetching' ? 'fetch' : 'health' };
}

function toEnd(first, see, check = () => {}) {
  let fleet = first;
  for (let second = 0; !fleet.doneAt && second < 1000; second++) {
    const next = tick(fleet, second, see);
    check(next, fleet);
    fleet = next;
  }
  return summaryOf(fleet);
}

test('a fleet keeps its bounds and its order, starts nothing after a halt, and ends', () => {
  const some = (min) => fc.integer({ min, max: 3 });
  const fields = fc.record({
    canary: some(0),
    waveSize: some(1),
    maxParallel: some(1),
    maxPerHost: some(1),
    failureBudget: some(0),
  });
  fc.assert(
    fc.property(
      fields,
      fc.array(fc.constantFrom('n', 's', 'e'), { minLength: 1, maxLength: 12 }),
      fc.infiniteStream(fc.nat(11), { noHistory: true }),
      (bounds, hosts, dice) => {
        function see(member) {
          const luck = dice.next().value;
          if (luck > 7) return undefined;
          return luck === 0 && member.state === 'rolling'
            ? { of: 'roll', roll: member.roll, report: { outcome: 'aborted' } }
            : allWell(member);
        }
        const { outcome, clusters } = toEnd(fleetOf(bounds, hosts), see, (fleet, before) => {
          const rolling = membersIn(fleet, 'rolling');
          expect(rolling.length).toBeLessThanOrEqual(bounds.maxParallel);
          for (const { host, wave, cluster } of rolling) {
            expect(rolling.filter((each) => each.host === host).length).toBeLessThanOrEqual(
              bounds.maxPerHost,
            );
            expect(
              membersIn(fleet, 'fetching', 'pending', 'rolling').filter(
                (each) => each.state === 'fetching' || each.wave < wave,
              ),
            ).toEqual([]);
            if (fleet.stop)
              expect(membersIn(before, 'rolling').map((each) => each.cluster)).toContain(cluster);
          }
        });
        const failed = clusters.filter(({ state }) => state === 'failed');
        const halts = failed.length > bounds.failureBudget || failed.some(({ wave }) => wave === 0);
        expect(outcome).toBe(halts ? 'halted' : failed.length > 0 ? 'partial' : 'succeeded');
      },
    ),
    { ...seeded, numRuns: 100 },
  );
});

test('a canary that goes bad in the soak halts the fleet', () => {
  const see = (member) =>
    member.state === 'succeeded' ? { of: 'health', error: 'it is down' } : allWell(member);
  expect(toEnd(fleetOf({ failureBudget: 5 }, ['n', 'n']), see)).toMatchObject({
    outcome: 'halted',
    clusters: [{ state: 'failed', error: 'after its roll: it is down' }, { state: 'notRolled' }],
  });
});

test('the next wave waits while a cluster of the last has a rollback in its queue', () => {
  const see = (member) => ({ ...allWell(member), isBeingMended: true });
  expect(toEnd(fleetOf({}, ['n', 'n']), see)).toMatchObject({
    phase: 'soaking',
    clusters: [{ state: 'succeeded' }, { state: 'pending' }],
  });
});

test('an abort of the canary halts the fleet, also after a pause that came too late for its roll', () => {
  const resumed = steerBy(steerBy(tick(fleetOf({}, ['n', 'n']), 0, allWell), 'pause'), 'resume');
  const aborted = tick(resumed, 1, ({ roll }) => ({
    of: 'roll',
    roll,
    report: {
      outcome: 'aborted',
      errorCode: 'Cancelled',
      decisions: [{ verb: 'abort', requestedBy: 'ann' }],
    },
  }));
  expect(summaryOf(aborted).outcome).toBe('halted');
});

test('a roll that a pause has taken back is made again under a new id', () => {
  const paused = steerBy(tick(fleetOf({}, ['n']), 0, allWell), 'pause');
  const idle = tick(paused, 1, ({ roll }) => ({
    of: 'roll',
    roll,
    report: { outcome: 'refused', errorCode: 'Cancelled' },
  }));
  expect(summaryOf(idle)).toMatchObject({ phase: 'paused', clusters: [{ state: 'pending' }] });
  expect(toEnd(steerBy(idle, 'resume'), allWell)).toMatchObject({
    outcome: 'succeeded',
    clusters: [{ roll: 'fleet2-f' }],
  });
});

test.each([
  ['v1.33.5', 'succeeded', 'skipped'],
  ['v1.33.2', 'halted', 'failed'],
])('a cluster that another roll has taken to %s leaves the fleet %s', (fromVersion, outcome, state) => {
  const report = { outcome: 'refused', errorCode: 'UnexpectedVersion', fromVersion };
  const see = (member) => ({ ...allWell(member), report });
  expect(toEnd(fleetOf({}, ['n']), see)).toMatchObject({ outcome, clusters: [{ state }] });
});
