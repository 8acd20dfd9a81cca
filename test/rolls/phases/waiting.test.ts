import { expect, test } from 'vitest';
import { fails, inTurn, iso, minute, Run, start } from '../support.ts';

test.each(['NotAnswering', 'Unreachable'])('a roll whose probe gives %s waits, and says why', (code) => {
  const run = new Run({ probe: inTurn(fails(code, 'the cause'), {}) }).answer();
  expect([run.phase, run.roll.reason, run.command.verb]).toEqual(['waiting', 'the cause', 'probe']);
  expect(run.command.delayMs).toBeGreaterThan(0);
  expect(run.until('plan').roll.reason).toBeUndefined();
  expect(run.report().outcome).toBe('succeeded');
});

test('a roll waits while its host is in another, and then probes again', () => {
  const run = new Run().until('claim').answer(fails('Busy', 'the host is still in roll r0'));
  expect([run.roll.reason, run.command.verb]).toEqual(['the host is still in roll r0', 'probe']);
});

test('after ten minutes of waiting a roll is refused, with the last reason and the remedy', () => {
  const run = new Run({ probe: fails('NotAnswering', 'slot a does not answer') });
  expect(run.report()).toMatchObject({
    outcome: 'refused',
    errorCode: 'NotAnswering',
    error:
      'after waiting 10m: slot a does not answer (limited by bounds.wait). To roll a broken cluster, use --repair, or `baton rollback`',
    doneAt: iso(start + 10 * minute),
  });
  expect(new Set(run.verbs)).toEqual(new Set(['probe']));
});

test('a probe that succeeds does not extend the wait for a busy host', () => {
  expect(new Run({ claim: fails('Busy') }).report()).toMatchObject({
    errorCode: 'Busy',
    doneAt: iso(start + 10 * minute),
  });
});

test('a repair waits for a busy host without ever probing', () => {
  const run = new Run({}, { repair: true }).answer(fails('Busy'));
  expect([run.phase, run.command.verb]).toEqual(['waiting', 'claim']);
});

test.each(['UnknownCluster', 'ClusterDeleted'])('%s refuses a roll without a wait', (errorCode) => {
  const run = new Run({ probe: fails(errorCode) });
  expect(run.report()).toMatchObject({ outcome: 'refused', errorCode });
  expect(run.verbs).toEqual(['probe']);
});

test.each([
  ['has expired', { expiresAt: iso(start) }, 'Expired', 'the request expired at 2030-01-01'],
  [
    'names a version for a link',
    { kind: 'link', version: 'v1.34.3' },
    'BadRequest',
    'version is for a roll of kind "cluster"',
  ],
  ['names a link for a cluster roll', { service: 'openbao' }, 'BadRequest', 'needs kind "link"'],
])('a request that %s is refused before any command', (_, request, errorCode, words) => {
  const run = new Run({}, request);
  expect(run.report()).toMatchObject({
    outcome: 'refused',
    errorCode,
    error: expect.stringContaining(words),
  });
  expect(run.verbs).toEqual([]);
});

test.each([
  ['still fails', fails('NotAnswering')],
  ['then succeeds', {}],
])('a request that expires while it waits is refused, when the probe %s', (_, second) => {
  const run = new Run({ probe: inTurn(fails('NotAnswering'), second) }, { expiresAt: iso(start + 1500) });
  expect(run.report()).toMatchObject({ outcome: 'refused', errorCode: 'Expired' });
  expect(run.verbs).toEqual(['probe', 'probe']);
});

test('a request that expires after its roll has started goes on', () => {
  expect(new Run({}, { expiresAt: iso(start + 3000) }).report().outcome).toBe('succeeded');
});
