import { describe, expect, test } from 'vitest';
import { yieldToRepair } from '../../../services/roll-scheduler/operations/steer.ts';
import { endingOf, fails, inTurn, iso, minute, planOf, Run, start } from '../support.ts';

const nextMinor = { plan: planOf('v1.33.4', 'v1.34.3') };
const exited = { code: 'MemberExited', message: 'kube-apiserver in slot b exited' };

describe('a roll that goes well', () => {
  test('proves the new slot, writes the record, switches the front, and only then retires the old', () => {
    const run = new Run(nextMinor);
    const trail = [];
    for (; run.command; run.answer()) trail.push(`${run.phase} ${run.command.service} ${run.command.verb}`);
    expect(trail).toEqual([
      'waiting tenant-watcher probe',
      'waiting slot-placer claim',
      'checking slot-placer plan',
      'checking tenant-watcher inspect',
      'idling tenant-watcher awaitIdle',
      'backingUp slot-placer backUp',
      'placing slot-placer place',
      'placing tenant-watcher prove',
      'placing tenant-watcher observe',
      'committing slot-placer commit',
      'committing front-agent switch',
      'retiring slot-placer retire',
      'watching tenant-watcher conclude',
    ]);
    expect(run.phase).toBe('done');
  });

  test('reports what each step found, with who asked and why', () => {
    expect(new Run(nextMinor, { requestedBy: 'ci', reason: 'patch day' }).report()).toEqual({
      id: 'r1',
      kind: 'cluster',
      cluster: 'prod',
      outcome: 'succeeded',
      requestedBy: 'ci',
      reason: 'patch day',
      from: 'a',
      to: 'b',
      fromVersion: 'v1.33.4',
      toVersion: 'v1.34.3',
      digests: { 'kube-apiserver': 'sha256:00' },
      nodes: 1,
      idleSeconds: 0,
      idleDeferred: false,
      backup: '/state/backups/2030',
      relet: [],
      startedAt: iso(start),
      greenReadyAt: iso(start + 9000),
      startToReadySeconds: 9,
      persistedAt: iso(start + 10_000),
      flippedAt: iso(start + 11_000),
      frontBackend: '127.0.0.1:12001',
      oldStoppedAt: iso(start + 12_000),
      drained: 0,
      leases: [{ lease: 'kube-scheduler', from: 'old', to: 'new', seconds: 1 }],
      doneAt: iso(start + 13_000),
    });
  });

  test('puts its id and the fence on every command after the claim', () => {
    const { sent } = new Run({ claim: { fence: 41, known: false } }).until('done');
    const tickets = sent.slice(2).map(({ input }) => `${input.cluster} ${input.id} ${input.fence}`);
    expect(new Set(tickets)).toEqual(new Set(['prod r1 41']));
  });

  test.each(['v1.33.4', 'v1.33.5', 'v1.33.1'])('replaces v1.33.4 by %s without a backup', (version) => {
    const run = new Run({ plan: planOf('v1.33.4', version) });
    expect(run.report()).not.toHaveProperty('backup');
    expect(run.verbs).not.toContain('backUp');
    expect(run.verbs).toContain('retire');
  });

  test.each([
    [undefined, minute],
    ['5s', 5000],
    ['0s', 0],
  ])('with watch %s, follows the cluster for %i ms after the handover', (watch, waitMs) => {
    expect(new Run({}, { watch }).until('conclude').command.input).toMatchObject({
      waitMs,
      baseline: { holders: { 'kube-scheduler': 'old' } },
      holdersStoppedAt: { 'kube-scheduler': iso(start) },
    });
  });

  test.each(['Unreachable', 'ClusterDeleted'])('reports blind time if the watch ends in %s', (code) => {
    const report = new Run({ conclude: fails(code, 'no answer') }).report();
    expect(report).toMatchObject({
      outcome: 'succeeded',
      blindSeconds: 4,
      warnings: ['the cluster was not watched: no answer'],
    });
    expect(report).not.toHaveProperty('leases');
  });
});

describe('a roll that goes wrong', () => {
  test.each([
    ['plan', 'ProgramUnavailable', 'refused'],
    ['inspect', 'NotAnswering', 'refused'],
    ['backUp', 'BackupFailed', 'refused'],
    ['place', 'GateFailed', 'aborted'],
    ['prove', 'GateFailed', 'aborted'],
    ['observe', 'Timeout', 'aborted'],
    ['commit', 'MemberExited', 'aborted'],
    ['switch', 'Unreachable', 'aborted'],
  ])('has the host undo it when %s gives %s, and is %s', (verb, errorCode, outcome) => {
    const run = new Run({ ...nextMinor, [verb]: fails(errorCode, 'the cause') });
    expect(run.report()).toMatchObject({ outcome, errorCode, error: 'the cause' });
    expect(run.verbs.slice(-2)).toEqual([verb, 'abort']);
  });

  test('reports no field of a step that did not happen', () => {
    const fieldsOf = (answers) => Object.keys(new Run(answers).report()).sort();
    const always = ['asked', 'cluster', 'doneAt', 'error', 'errorCode', 'id', 'kind', 'outcome', 'startedAt'];
    const checked = ['from', 'to', 'fromVersion', 'toVersion', 'digests', 'nodes'];
    expect(fieldsOf({ plan: fails('NotAllowed') })).toEqual(always);
    expect(fieldsOf({ place: fails('GateFailed') })).toEqual(
      [...always, ...checked, 'idleSeconds', 'idleDeferred'].sort(),
    );
  });

  test('names the backup when a new minor is aborted', () => {
    expect(new Run({ ...nextMinor, place: fails('GateFailed') }).report()).toMatchObject({
      outcome: 'aborted',
      backup: '/state/backups/2030',
    });
  });

  test('is rolled back, and watches nothing, when the host has put the front back', () => {
    const run = new Run({ retire: endingOf('rolledBack', exited) });
    expect(run.report()).toMatchObject({ outcome: 'rolledBack', error: exited.message });
    expect(run.verbs.at(-1)).toBe('retire');
  });

  test('says what serves and what to run when the new slot stays down after the old has gone', () => {
    const report = new Run({ retire: endingOf('failed', exited) }).report();
    expect(report).toMatchObject({ outcome: 'failed', errorCode: 'MemberExited' });
    expect(report.error).toMatch(/slot b exited.*the front is on slot b.*baton roll prod --repair/);
  });

  test('asks again, and never aborts, when the retirement is not confirmed', () => {
    const run = new Run({ retire: inTurn(fails('Timeout'), endingOf('succeeded')) });
    expect(run.report().outcome).toBe('succeeded');
    expect(run.verbs.slice(-3)).toEqual(['retire', 'retire', 'conclude']);
  });

  test.each([
    ['retirement', 'b', { retire: fails('Unreachable') }],
    ['abort', 'a', { place: fails('Timeout'), abort: fails('Unreachable') }],
  ])('fails after ten minutes without word of the %s, naming slot %s as serving', (_, slot, answers) => {
    const run = new Run(answers);
    const { outcome, error } = run.report();
    expect(outcome).toBe('failed');
    expect(error).toMatch(new RegExp(`Slot ${slot} was serving.*host alpha.*baton status prod`));
    expect(run.now - start).toBeGreaterThan(10 * minute);
  });

  test('is refused for its own cause when nothing was placed and the host goes silent', () => {
    const run = new Run({ plan: fails('NotAllowed'), abort: fails('Unreachable') });
    expect(run.report()).toMatchObject({ outcome: 'refused', errorCode: 'NotAllowed' });
    expect(run.verbs.slice(-2)).toEqual(['plan', 'abort']);
  });

  test('succeeds after all when a switch without an answer turns out to have worked', () => {
    const run = new Run({ switch: fails('Timeout'), abort: endingOf('succeeded') });
    expect(run.report()).not.toHaveProperty('error');
    expect(run.report().outcome).toBe('succeeded');
    expect(run.verbs.slice(-3)).toEqual(['switch', 'abort', 'conclude']);
  });
});

describe('a repair', () => {
  test('skips the wait, the endpoint check, idling and all else that needs the old slot', () => {
    const run = new Run({ inspect: fails('NotAnswering') }, { repair: true });
    expect(run.report().outcome).toBe('succeeded');
    expect(run.verbs.join(' ')).toBe('claim plan inspect place observe commit switch retire conclude');
  });

  test('still takes a backup before a change of minor', () => {
    const run = new Run({ ...nextMinor, inspect: fails('NotAnswering') }, { repair: true });
    expect(run.report().backup).toBe('/state/backups/2030');
  });

  test.each(['probe', 'claim', 'plan', 'awaitIdle'])(
    'sends a roll at %s back to the queue, to begin anew',
    (step) => {
      const run = new Run().until(step);
      run.roll = yieldToRepair(run.roll);
      expect(run.roll).toMatchObject({ position: { step: 'queued' }, fence: undefined });
      expect(run.roll.findings).toEqual({});
      expect(run.takeOver().command.verb).toBe('probe');
    },
  );

  test.each(['backUp', 'place', 'commit', 'retire', 'conclude'])('does not displace a roll at %s', (step) => {
    expect(yieldToRepair(new Run(nextMinor).until(step).roll)).toBeUndefined();
  });

  test('does not displace another repair', () => {
    expect(yieldToRepair(new Run({}, { repair: true }).roll)).toBeUndefined();
  });
});

test("a handover's warnings reach the report, behind those that the roll already has", () => {
  const run = new Run({
    prove: { warnings: ['from the proof'] },
    retire: endingOf('succeeded', undefined, { warnings: ['from the handover'] }),
  });
  expect(run.report().warnings).toEqual(['from the proof', 'from the handover']);
});
