import { expect, test } from 'vitest';
import { conditionsFrom, unreadableVerdicts } from '../../shared/contract/conditions.ts';

const verdict = (type, status, reason = 'Some') => ({ type, status, reason, message: reason });

test('a condition takes its new reason, but its transition time moves only with its status', () => {
  const before = conditionsFrom([verdict('Ready', 'False'), verdict('Rolling', 'True')], [], 'monday');
  const verdicts = [
    verdict('Ready', 'False', 'Other'),
    verdict('Rolling', 'False'),
    verdict('Drifted', 'True'),
  ];
  expect(conditionsFrom(verdicts, before, 'tuesday')).toEqual([
    { ...verdicts[0], lastTransitionTime: 'monday' },
    { ...verdicts[1], lastTransitionTime: 'tuesday' },
    { ...verdicts[2], lastTransitionTime: 'tuesday' },
  ]);
});

test('a host that cannot be read is not Ready, and all else about it is Unknown', () => {
  expect(unreadableVerdicts().map(({ type, status, reason }) => `${type} ${status} ${reason}`)).toEqual([
    'Ready False AuthorityUnreadable',
    'Rolling Unknown AuthorityUnreadable',
    'Drifted Unknown AuthorityUnreadable',
    'LeaseStale Unknown AuthorityUnreadable',
  ]);
});
