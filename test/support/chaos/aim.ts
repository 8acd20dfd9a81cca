import { expect } from 'vitest';
import { sleep } from '../../../shared/system/time.ts';
import { between, chance, pick } from './seed.ts';

/** Each phase's commands, with about how many milliseconds they take. */
const commands = {
  waiting: { probe: 30, claim: 15 },
  checking: { plan: 400, inspect: 50 },
  idling: { awaitIdle: 50 },
  backingUp: { backUp: 400 },
  placing: { place: 6000, prove: 500, observe: 80 },
  committing: { commit: 15, switch: 40 },
  retiring: { retire: 4000 },
  watching: { conclude: 300 },
};

export const phases = Object.keys(commands);

export const isCommand =
  (verb) =>
  ({ sent, subject }) =>
    sent && subject.startsWith('baton.host.') && subject.endsWith(`.${verb}`);

const isResult = ({ sent, subject, body }) =>
  !sent && subject.startsWith('baton.reply.') && !body.includes('"status":"working"');

/** Begins a fault, and checks that the roll was in that phase. Resolves when the fault is over. */
async function strike(rig, phase, fault) {
  const landedIn = rig.phase;
  rig.faults++;
  await fault();
  expect(landedIn).toBe(phase);
}

const phaseOf = (verb) => phases.find((phase) => verb in commands[phase]);

/** The command is held until the fault is over. */
export function beforeCommand(rig, verb, fault) {
  return rig.taps.scheduler.once(isCommand(verb), () => strike(rig, phaseOf(verb), fault));
}

/** The host has carried the command out, and its result is held until the fault is over. */
export async function afterCommand(rig, verb, fault) {
  const { scheduler } = rig.taps;
  await scheduler.once(isCommand(verb), () => {});
  await scheduler.once(isResult, () => strike(rig, phaseOf(verb), fault));
}

/**
 * The fault begins `delayMs` after the command has left, or as its result comes if that is sooner,
 * and the roll goes on as well as it can. The command waits until `ready` has resolved.
 */
export async function duringCommand(rig, verb, fault, { delayMs = 0, loseResult = false, ready } = {}) {
  const { scheduler } = rig.taps;
  let struck;
  const begin = () => {
    struck ??= strike(rig, phaseOf(verb), fault);
  };
  await scheduler.once(isCommand(verb), ready ?? (() => {}));
  const answered = scheduler.once(isResult, () => {
    const verdict = loseResult && !struck ? 'drop' : undefined;
    begin();
    return verdict;
  });
  await Promise.race([sleep(delayMs), answered]);
  begin();
  await struck;
}

/**
 * One fault in each phase, at a command and a moment that the seed chooses. `faultIn` gives a phase's
 * `{ victim, fault }`. Faults overlap, but a victim has got over one before it suffers the next.
 */
export function inEachPhase(rig, label, faultIn) {
  const suffering = {};
  return Promise.all(
    phases.map((phase, index) => {
      const { victim, fault } = faultIn(phase, index);
      const [verb, takesMs] = pick(`${label} ${phase} command`, Object.entries(commands[phase]));
      const suffer = () => {
        suffering[victim] = fault();
        return suffering[victim];
      };
      return duringCommand(rig, verb, suffer, {
        delayMs: between(`${label} ${phase} delay`, 0, takesMs),
        loseResult: chance(`${label} ${phase} result`) < 0.5,
        ready: () => suffering[victim],
      });
    }),
  );
}

const isRelay = (sent, verb) => (message) => {
  if (message.sent) message.connection.verb = JSON.parse(message.body).verb;
  return message.sent === sent && message.connection.verb === verb;
};

/** The fault begins as a command is on its way to the relay, which gets it only when `fault` has returned. */
export function beforeRelay(rig, verb, fault) {
  return rig.taps.relay.once(isRelay(true, verb), () => strike(rig, 'retiring', fault));
}

/** The fault begins as the relay's answer is on its way back. A declined seal does not count. */
export function afterRelay(rig, verb, fault) {
  const matches = (message) => isRelay(false, verb)(message) && !message.body.includes('"sealed":false');
  return rig.taps.relay.once(matches, () => strike(rig, 'retiring', fault));
}
