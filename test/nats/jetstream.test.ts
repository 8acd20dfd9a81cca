// @module-tag real
// @module-tag chaos

import { cpSync, rmSync } from 'node:fs';
import { expect, it } from 'vitest';
import { streams } from '../../shared/contract/subjects.ts';
import { afterCommand, beforeCommand, duringCommand, isCommand } from '../support/chaos/aim.ts';
import { cluster, patiently, useRig } from '../support/chaos/rig.ts';
import { nextId, rollThrough, survive } from '../support/chaos/verdict.ts';
import { pidsOf } from '../support/cluster.ts';

const rig = useRig();

const store = (...below) => rig.elsewhere.layout.path('jetstream', ...below);
const copy = (...below) => rig.elsewhere.layout.path('copy', ...below);

function replace(to, from) {
  rmSync(to, { recursive: true, force: true });
  if (from) cpSync(from, to, { recursive: true });
}

const takeCopy = () => rig.daemons.nats.freeze(() => replace(copy(), store()));

/** The scheduler and NATS go down together, and NATS comes back with this part of its store as it was. */
async function powerCut(...below) {
  rig.faults++;
  await rig.daemons['roll-scheduler'].crash(() =>
    rig.daemons.nats.crash(() => replace(store(...below), copy(...below))),
  );
  await rig.allAnswer();
}

/** A request that goes as far as the host's plan, and so shows cheaply that requests run. */
async function expectNextToRun(id = nextId()) {
  await rig.request(id, { expectVersion: 'v1.0.0' });
  const report = await rig.report(id);
  expect(report).toMatchObject({ outcome: 'refused', errorCode: 'UnexpectedVersion' });
  return report;
}

const older = "NATS's data older than the host's";

it('NATS comes back with a finished roll still in its placing phase: the record wins, and nothing runs twice', async () => {
  await survive(rig, older, async () => {
    const first = await rollThrough(rig, afterCommand(rig, 'place', takeCopy));
    rig.faults = 0;
    const pids = pidsOf(rig.baton, cluster);
    await powerCut();
    const again = await rig.report(first.id);
    expect(again.doneAt).not.toBe(first.doneAt);
    expect(again).toMatchObject({ outcome: 'succeeded', to: first.to, persistedAt: first.persistedAt });
    const next = await expectNextToRun();
    expect(pidsOf(rig.baton, cluster)).toEqual(pids);
    return [again, next];
  });
});

it('NATS comes back with the request of a finished roll unread: it is reported as it ended', async () => {
  await survive(rig, older, async () => {
    const id = nextId();
    await rig.daemons['roll-scheduler'].crash(async () => {
      await rig.request(id);
      await takeCopy();
    });
    const first = await rig.report(id);
    await expectNextToRun();
    const pids = pidsOf(rig.baton, cluster);
    await powerCut();
    const again = await rig.report(id);
    expect(again.doneAt).not.toBe(first.doneAt);
    expect(again).toMatchObject({ outcome: 'succeeded', to: first.to, persistedAt: first.persistedAt });
    expect(pidsOf(rig.baton, cluster)).toEqual(pids);
    return [again];
  });
});

it("NATS comes back with its consumer past the requests' end: new requests still run", async () => {
  await survive(rig, older, async () => {
    await expectNextToRun();
    await takeCopy();
    const lost = [await expectNextToRun(), await expectNextToRun(), await expectNextToRun()];
    await powerCut('$G', 'streams', streams.requests, 'msgs');
    return [...lost, await expectNextToRun()];
  });
});

const wiped = "NATS's data wiped";
const wipe = () => rig.daemons.nats.crash(() => replace(store()));

/** The request went with the data, so its sender repeats it, as soon as there is a stream to take it. */
async function repeat(id) {
  await patiently(() => rig.request(id));
  return rig.report(id);
}

it('NATS loses its data while the new slot starts: the repeated request gets one report, and the next runs', async () => {
  const [report] = await survive(rig, wiped, async () => {
    const id = nextId();
    await Promise.all([duringCommand(rig, 'place', wipe, { delayMs: 1000 }), rig.request(id)]);
    return [await repeat(id), await expectNextToRun()];
  });
  expect(report.outcome).toMatch(/^(succeeded|aborted)$/);
});

it('NATS loses its data after the commit: the host finishes, and the repeated request is told so', async () => {
  await rig.shorten({ finishAlone: '2s' });
  const [report] = await survive(rig, wiped, async () => {
    const id = nextId();
    await Promise.all([beforeCommand(rig, 'switch', wipe), rig.request(id)]);
    await patiently(() => expect(rig.record.roll).toBeUndefined());
    return [await repeat(id), await expectNextToRun()];
  });
  expect(report).toMatchObject({ outcome: 'succeeded' });
});

/** Kills the scheduler whenever it is about to send such a message, with a second request waiting behind. */
async function poison(id, isDeadly) {
  rig.taps.scheduler.hooks.add(async (message) => {
    if (!isDeadly(message)) return undefined;
    rig.faults++;
    await rig.daemons['roll-scheduler'].crash();
    return 'drop';
  });
  const [report] = await survive(rig, 'a request that kills the scheduler', async () => {
    await rig.request(id);
    const next = await expectNextToRun();
    return [await rig.report(id), next];
  });
  expect(report).toMatchObject({ outcome: 'refused', errorCode: 'Internal' });
  expect(rig.faults).toBeGreaterThanOrEqual(10);
  expect(rig.faults).toBeLessThanOrEqual(12);
}

it('a request that kills the scheduler at each delivery gets one report, and the next runs', () =>
  poison(
    'deadly-1',
    ({ sent, subject, body }) =>
      sent && subject === `$KV.BATON_ROLLS.${cluster}.deadly-1` && body.includes('"queued"'),
  ));

it('a roll that kills each scheduler which takes it up gets one report, and the next runs', () =>
  poison('deadly-2', (message) => isCommand('plan')(message) && message.body.includes('deadly-2')));
