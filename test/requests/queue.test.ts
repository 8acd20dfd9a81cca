import { expect, test } from 'vitest';
import { withEntry } from '../../services/roll-scheduler/queue/queue.ts';

/** The queue after these arrivals. An id that starts with `fix` is a repair. */
function queueAfter(...ids) {
  const entries = ids.map((id) => ({ id, repair: id.startsWith('fix') }));
  return entries.reduce(withEntry, []).map(({ id }) => id);
}

test('requests queue in the order in which they came', () => {
  expect(queueAfter('r1', 'r2', 'r3')).toEqual(['r1', 'r2', 'r3']);
});

test('a repair goes ahead of the queue, but not of the roll under way', () => {
  expect(queueAfter('r1', 'r2', 'r3', 'fix')).toEqual(['r1', 'fix', 'r2', 'r3']);
  expect(queueAfter('r1', 'fix')).toEqual(['r1', 'fix']);
});

test('repairs keep their own order', () => {
  expect(queueAfter('fix1', 'r1', 'fix2', 'r2', 'fix3')).toEqual(['fix1', 'fix2', 'fix3', 'r1', 'r2']);
});
