// @module-tag real
// @module-tag chaos

import { expect, it } from 'vitest';
import { sleep } from '../../shared/system/time.ts';
import { beforeCommand, duringCommand, inEachPhase } from '../support/chaos/aim.ts';
import { patiently, useRig } from '../support/chaos/rig.ts';
import { between } from '../support/chaos/seed.ts';
import { nextId, rollThrough, survive } from '../support/chaos/verdict.ts';

const rig = useRig();

it.each([
  ['goes silent', 'stall'],
  ['breaks', 'sever'],
])("the host's link to NATS %s for a moment in each phase", async (_, how) => {
  const [report] = await survive(rig, 'the host partitioned briefly', () => {
    const faults = inEachPhase(rig, how, (phase) => ({
      victim: 'link',
      fault: () => rig.taps.host[how](() => sleep(between(`${how} ${phase} length`, 500, 3000))),
    }));
    return rollThrough(rig, faults, { version: rig.otherVersion });
  });
  expect(report).toMatchObject({ outcome: 'succeeded' });
});

const kind = 'the host partitioned past the bounds';
const impatient = { hostSilence: '3s', switch: '3s' };

/** Cuts the host off until the scheduler has given up on it. With `stall`, the commands then arrive late. */
async function untilReported(verb, how, fields) {
  const id = nextId();
  const fault = beforeCommandLeaves(verb, () => rig.taps.host[how](() => rig.report(id)));
  const report = await rollThrough(rig, fault, { version: rig.otherVersion, ...fields }, id);
  await rig.allAnswer();
  return report;
}

/** The partition is there before the command is passed on, and goes on without holding it. */
async function beforeCommandLeaves(verb, partition) {
  let over;
  await beforeCommand(rig, verb, () => {
    over = partition();
  });
  await over;
}

it('a host that is cut off before anything is placed has the roll refused, and late commands start nothing', async () => {
  await rig.shorten({ ...impatient, wait: '3s' });
  const reports = await survive(rig, kind, async () => [
    await untilReported('probe', 'stall'),
    await untilReported('plan', 'stall'),
    await untilReported('awaitIdle', 'sever', { idleBound: '1s' }),
    await untilReported('backUp', 'stall'),
  ]);
  for (const report of reports)
    expect(report).toMatchObject({ outcome: 'refused', errorCode: 'Unreachable' });
});

/** Cuts the host off until it has ended the roll by itself, and the scheduler has missed it for its bound. */
const untilEndedAlone = (id) => () =>
  rig.taps.host.sever(async () => {
    await patiently(() => expect(rig.record.recentRolls.map((each) => each.id)).toContain(id));
    await sleep(3000);
  });

it('a host that is cut off while placing removes the new slot by itself', async () => {
  await rig.shorten({ ...impatient, undoAlone: '2s' });
  const id = nextId();
  const [report] = await survive(rig, kind, () =>
    rollThrough(rig, duringCommand(rig, 'place', untilEndedAlone(id), { delayMs: 1000 }), {}, id),
  );
  expect(report).toMatchObject({ outcome: 'aborted', error: expect.stringContaining('heard no more') });
});

it('a host that is cut off after the commit finishes the roll, although the scheduler means to abort it', async () => {
  await rig.shorten({ ...impatient, finishAlone: '2s' });
  const id = nextId();
  const [report] = await survive(rig, kind, () => {
    const abort = rig.taps.scheduler.once(
      ({ subject }) => subject.endsWith('.abort'),
      () => {},
    );
    return rollThrough(rig, Promise.all([beforeCommandLeaves('switch', untilEndedAlone(id)), abort]), {}, id);
  });
  expect(report).toMatchObject({ outcome: 'succeeded' });
});

it('a host that is cut off while retiring finishes, and one cut off while watching is reported as unwatched', async () => {
  await rig.shorten(impatient);
  const id = nextId();
  const [report] = await survive(rig, kind, () => {
    const faults = [
      duringCommand(rig, 'retire', untilEndedAlone(id), { delayMs: 1000 }),
      beforeCommandLeaves('conclude', () => rig.taps.host.sever(() => rig.report(id))),
    ];
    return rollThrough(rig, Promise.all(faults), {}, id);
  });
  expect(report).toMatchObject({
    outcome: 'succeeded',
    warnings: [expect.stringContaining('was not watched')],
  });
  expect(report.blindSeconds).toBeGreaterThan(0);
});
