// @module-tag real
// @module-tag chaos

import { expect, it } from 'vitest';
import { serviceNames } from '../../shared/contract/subjects.ts';
import { sleep } from '../../shared/system/time.ts';
import { afterRelay, beforeRelay, inEachPhase } from '../support/chaos/aim.ts';
import { useRig } from '../support/chaos/rig.ts';
import { between, shuffled } from '../support/chaos/seed.ts';
import { rollThrough, survive } from '../support/chaos/verdict.ts';

const rig = useRig();

const kinds = shuffled(
  'kinds',
  [...serviceNames, 'nats'].flatMap((victim) => ['SIGKILL', 'SIGSTOP'].map((signal) => [victim, signal])),
);

// Each roll moves every kind of fault on by a phase, so that over all of them each kind meets each phase.
for (const row of kinds.keys()) {
  it(`a process is killed or stopped in each phase: roll ${row + 1} of ${kinds.length}`, {
    tags: row === 0 ? 'ci' : [],
  }, async () => {
    const [report] = await survive(rig, 'a service or NATS killed or stopped', () => {
      const faults = inEachPhase(rig, `row ${row}`, (phase, index) => {
        const [victim, signal] = kinds[(row + index) % kinds.length];
        // A long stop outlasts a request's timeout, and a scheduler's lock.
        const ms = between(`row ${row} ${phase} length`, ...(signal === 'SIGKILL' ? [0, 500] : [500, 3000]));
        return { victim, fault: () => rig.daemons[victim].suffer(signal, ms) };
      });
      return rollThrough(rig, faults, { version: rig.otherVersion });
    });
    expect(report).toMatchObject({ outcome: 'succeeded', backup: expect.any(String) });
  });
}

async function inTheHandover(faults) {
  const [report] = await survive(rig, 'slot-placer killed or stopped in the handover', () =>
    rollThrough(rig, faults()),
  );
  expect(report).toMatchObject({ outcome: 'succeeded', oldKilled: false });
}

const crash = () => rig.daemons['slot-placer'].crash();

/** Stops slot-placer before the relay's answer reaches it. The answer waits in its socket. */
const freezeAfter = (verb, ms) =>
  afterRelay(rig, verb, () => void rig.daemons['slot-placer'].freeze(() => sleep(ms)));

it('slot-placer is killed after each step of the handover', () =>
  inTheHandover(async () => {
    for (const verb of ['settle', 'park', 'seal']) await afterRelay(rig, verb, crash);
    await beforeRelay(rig, 'release', crash);
  }));

it('slot-placer is stopped between the seal and the signal, until the park has lapsed', () =>
  inTheHandover(() => freezeAfter('seal', 3500)));

it('slot-placer is stopped after the park, until its own wait for the relay has timed out', () =>
  inTheHandover(() => freezeAfter('park', 7000)));
