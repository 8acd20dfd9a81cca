import { moveTo } from '../machine/moves.ts';
import { step } from '../machine/step.ts';

export const commit = step('commit', 'committing', ['slot-placer', 'commit'], {
  ask: (_, ticket, { bounds }) => ({ input: ticket, timeoutMs: bounds.gate, bound: 'gate' }),
  done: (roll, found) => moveTo(roll, { step: 'switch', baseline: roll.position.baseline }, found),
});

export const switchFront = step('switch', 'committing', ['front-agent', 'switch'], {
  ask: (_, ticket, { bounds }) => ({
    input: ticket,
    timeoutMs: bounds.switch,
    bound: 'switch',
    patienceMs: bounds.switch,
    patienceBound: 'switch',
  }),
  done: (roll, found, { now, bounds }) =>
    moveTo(roll, { step: 'retire', baseline: roll.position.baseline, deadline: now + bounds.wait }, found),
});
