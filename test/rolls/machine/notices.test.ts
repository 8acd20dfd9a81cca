import { expect, test } from 'vitest';
import { targetNotices } from '../../../services/roll-scheduler/operations/checks/notices.ts';
import { newestTested } from '../../../shared/contract/support.ts';
import { planOf, Run } from '../support.ts';

function noticesOf(plan, day = '2026-01-01') {
  const found = targetNotices(plan, Date.parse(`${day}T23:59:59Z`)).filter(({ level }) => level !== 'ok');
  expect(found.filter(({ level }) => level !== 'notice')).toEqual([]);
  return Object.fromEntries(found.map(({ name, message }) => [name, message]));
}
const restart = (version, rest) => planOf(version, version, rest);

test('only a version beyond the newest tested one is untested, also at the end of a route', () => {
  expect(noticesOf(restart(newestTested))).toEqual({});
  expect(noticesOf(restart(`${newestTested}+k3s1`))).toEqual({});
  expect(noticesOf(restart('v1.99.0'))).toEqual({
    tested: expect.stringContaining(`v1.99.0 is newer than ${newestTested}`),
  });
  expect(noticesOf(planOf('v1.35.12', 'v1.36.8', { ahead: ['v1.99.0'] })).tested).toContain('v1.99.0');
});

test('a minor is out of support after its last day, and so is each before the table', () => {
  expect(noticesOf(restart('v1.35.4'), '2027-02-28')).toEqual({});
  expect(noticesOf(restart('v1.35.4'), '2027-03-01')).toEqual({
    support: 'Kubernetes 1.35 is out of support, and gets no security fixes after 2027-02-28',
  });
  expect(noticesOf(restart('v1.30.3')).support).toContain('1.30 is out of support');
});

test("a custom server's version is not judged as one of Kubernetes", () => {
  expect(noticesOf(restart('v0.28.1', { distribution: 'custom' }))).toEqual({});
});

test('an upgrade cannot be undone unless it emulates the old minor', () => {
  expect(noticesOf(planOf('v1.36.8', 'v1.37.3')).undo).toMatch(
    /cannot be undone.*back to 1\.36.*--reversible/,
  );
  expect(noticesOf(planOf('v1.36.8', 'v1.37.3', { toActsAs: 'v1.36.0' }))).toEqual({});
  const finalize = restart('v1.37.3', { fromActsAs: 'v1.36.0' });
  for (const plan of [finalize, planOf('v1.35.12', 'v1.36.8', { ahead: ['v1.37.3'] })])
    expect(noticesOf(plan).undo).toMatch(/cannot be undone.*later writes$/);
});

test('a roll shows the notices, and goes on', () => {
  const run = new Run({ plan: planOf('v1.33.4', 'v1.34.3') }).until('inspect');
  expect(run.roll.reason).toMatch(
    /^warning: Kubernetes 1\.34 is out of support.*; warning: this upgrade cannot be undone/,
  );
  expect(run.report().outcome).toBe('succeeded');
});
