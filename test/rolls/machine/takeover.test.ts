import fc from 'fast-check';
import { expect, test } from 'vitest';
import { rollState } from '../../../services/roll-scheduler/operations/state.ts';
import { hostVerbs } from '../../../shared/contract/host.ts';
import { outcome, report } from '../../../shared/contract/report.ts';
import { errorCodes } from '../../../shared/system/errors.ts';
import { seeded } from '../../support/basics.ts';
import { endingOf, fails, idle, inspectionOf, inTurn, minute, planOf, Run, working } from '../support.ts';

const cause = { code: 'GateFailed', message: 'not ready' };
const fencedSteps = [
  ...['plan', 'inspect', 'awaitIdle', 'inspectAgain', 'backUp', 'place', 'prove', 'observe'],
  ...['commit', 'switch', 'retire', 'conclude', 'abort'],
];

function runAt(step) {
  const answers = { plan: planOf('v1.33.4', 'v1.34.3'), awaitIdle: inTurn(working, idle) };
  return new Run(step === 'abort' ? { ...answers, place: fails('GateFailed') } : answers).until(step);
}

test.each(fencedSteps)('a scheduler that takes over at %s claims first, then goes on from there', (step) => {
  const run = runAt(step);
  const { verb } = run.command;
  expect(run.takeOver().command).toMatchObject({ service: 'slot-placer', verb: 'claim' });
  expect(run.answer().command).toMatchObject({ verb, input: { fence: 2 } });
  expect(run.report().outcome).toBe(step === 'abort' ? 'aborted' : 'succeeded');
});

test.each(fencedSteps)('a roll that is fenced at %s claims again, and repeats the command', (step) => {
  const run = runAt(step);
  const { verb } = run.command;
  expect(run.answer(fails('Fenced')).command.verb).toBe('claim');
  expect(run.answer().command).toMatchObject({ verb, input: { fence: 2 } });
});

test('a takeover does not start the wait or the watch afresh', () => {
  const waiting = new Run({ probe: fails('NotAnswering') });
  waiting.now += 10 * minute;
  expect(waiting.takeOver().answer().step).toBe('done');

  const watching = runAt('conclude');
  watching.now += 44_000;
  expect(watching.takeOver().answer().command.input.waitMs).toBe(15_000);
});

test('a roll whose host has forgotten it is planned again', () => {
  expect(runAt('place').takeOver().answer({ fence: 9, known: false }).command.verb).toBe('plan');
});

test('a roll that its host undid alone is reported as the host says, and nothing more is sent', () => {
  const run = runAt('prove').takeOver();
  run.answer({ fence: 2, known: true, ending: endingOf('aborted', cause) });
  expect(run.command).toBeUndefined();
  expect(run.report()).toMatchObject({ outcome: 'aborted', errorCode: 'GateFailed' });
});

test('a roll that its host finished alone is only watched', () => {
  const run = runAt('switch').takeOver();
  run.answer({ fence: 2, known: true, ending: endingOf('succeeded', undefined, { drained: 3 }) });
  expect(run.command.verb).toBe('conclude');
  expect(run.report()).toMatchObject({ outcome: 'succeeded', drained: 3 });
});

test('a roll that the host remembers and NATS does not is reported, and does not run twice', () => {
  const ending = endingOf('succeeded', undefined, { from: 'a', to: 'b' });
  const run = new Run({ claim: { fence: 7, known: true, ending } });
  expect(run.report()).toMatchObject({ outcome: 'succeeded', from: 'a', to: 'b' });
  expect(run.verbs).toEqual(['probe', 'claim']);
});

test('a roll that is done stays done, with the same report', () => {
  const run = new Run();
  const first = run.report();
  run.now += minute;
  expect(run.takeOver().command).toBeUndefined();
  expect(run.report()).toEqual(first);
});

const endings = outcome.options.map((each) => endingOf(each, each === 'succeeded' ? undefined : cause));
/** What a host may answer, other than that all is well. */
const surprises = {
  claim: [
    { fence: 99, known: false },
    ...endings.flatMap((ending) => [99, undefined].map((fence) => ({ fence, known: true, ending }))),
  ],
  plan: [planOf('v1.33.4', 'v1.34.3'), planOf('v1.33.4', 'v1.35.0')],
  inspect: [inspectionOf([]), inspectionOf(['v1.20.0']), inspectionOf([], { endpoints: [] })],
  awaitIdle: [working],
  retire: endings,
  abort: endings,
};

const happenings = fc.record({
  kind: fc.constantFrom(...Array(9).fill('success'), 'surprise', 'surprise', 'failure', 'fenced', 'takeover'),
  pick: fc.nat(),
  pauseMs: fc.constantFrom(0, 0, 0, 5000, 4 * minute, 40 * minute),
});
const requests = fc.record(
  { repair: fc.boolean(), idleBound: fc.constantFrom('0s', '1m'), watch: fc.constantFrom('0s', '2m') },
  { requiredKeys: [] },
);

function befall(run, { kind, pick, pauseMs }) {
  const oneOf = (choices) => choices?.[pick % choices.length];
  run.now += pauseMs;
  if (kind === 'takeover') run.takeOver();
  else if (kind === 'fenced') run.answer(fails('Fenced'));
  else if (kind === 'failure') run.answer(fails(oneOf(errorCodes)));
  else run.answer(kind === 'surprise' ? oneOf(surprises[run.command.verb]) : undefined);
}

test('whatever befalls a roll, its states can be stored, its commands are valid, and it ends in a report', () => {
  const seen = new Set();
  const property = fc.property(
    requests,
    fc.array(happenings, { maxLength: 40, size: 'max' }),
    fc.constantFrom('success', 'failure'),
    (request, script, everAfter) => {
      const run = new Run({}, request);
      const unreachable = errorCodes.indexOf('Unreachable');
      const rest = Array(60).fill({ kind: everAfter, pick: unreachable, pauseMs: minute });
      for (const happening of [...script, ...rest]) {
        expect(rollState.parse(JSON.parse(JSON.stringify(run.roll)))).toEqual(run.roll);
        if (!run.command) break;
        const { service, verb, input, timeoutMs } = run.command;
        expect(hostVerbs[service][verb].input.parse(input)).toEqual(input);
        expect(timeoutMs).toBeGreaterThan(0);
        if (verb !== 'probe' && verb !== 'claim') expect(input.fence).toBeGreaterThan(0);
        befall(run, happening);
      }
      expect(run.step).toBe('done');
      const { outcome, error } = report.parse(run.report());
      expect(error === undefined).toBe(outcome === 'succeeded');
      seen.add(outcome);
    },
  );
  fc.assert(property, { ...seeded, numRuns: 500 });
  expect(seen).toEqual(new Set(outcome.options));
});

function crashed(run, resumptions) {
  run.roll = { ...run.roll, resumptions };
  return run.takeOver();
}

test.each([
  ['probe', 'refused'],
  ['plan', 'refused'],
  ['place', 'aborted'],
])('a roll that has brought down ten schedulers at %s ends as %s', (step, outcome) => {
  expect(crashed(runAt(step), 10).report().outcome).toBe('succeeded');
  expect(crashed(runAt(step), 11).report()).toMatchObject({
    outcome,
    errorCode: 'Internal',
    error: expect.stringContaining('10 tries'),
  });
});

test('one that also brings them down as it is undone ends without its host, and says what serves', () => {
  const run = crashed(runAt('abort'), 21);
  expect(run.command).toBeUndefined();
  expect(run.report()).toMatchObject({
    outcome: 'failed',
    error: expect.stringContaining('Slot a was serving'),
  });
});

test('a claim is no progress, and any other result is', () => {
  const run = crashed(runAt('place'), 5);
  expect(run.answer().roll.resumptions).toBe(5);
  expect(run.answer().roll.resumptions).toBeUndefined();
});
