import { moveTo } from '../moves.ts';
import { step } from '../step.ts';

export const commit = step('commit', 'committing', ['slot-placer', 'commit'], {
  ask: (_, permit, { bounds }) => ({ input: permit, timeoutMs: bounds.gate, bound: 'gate' }),
  done: (roll, found) => moveTo(roll, { step: 'switch', baseline: roll.position.baseline }, found),
});

export const switchFront = step('switch', 'committing', ['front-agent', 'switch'], {
  ask: (_, permit, { bounds }) => ({
    input: permit,
    timeoutMs: bounds.switch,
    bound: 'switch',
    patienceMs: bounds.switch,
    patienceBound: 'switch',
  }),
  done: (roll, found, { now, bounds }) =>
    moveTo(roll, { step: 'retire', baseline: roll.position.baseline, deadline: now + bounds.wait }, found),
});
