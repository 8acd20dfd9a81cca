import { expect, test } from 'vitest';
import { filterOf, trailTable } from '../../cli/terminal/trail.ts';

const now = Date.parse('2030-01-31T12:00:00Z');
const report = (id, doneAt, fields) => ({
  id,
  kind: 'cluster',
  cluster: 'prod',
  outcome: 'succeeded',
  doneAt,
  ...fields,
});
const reports = [
  report('old', '2030-01-01T00:00:00.000Z', { requestedBy: 'roller-ci' }),
  report('ci', '2030-01-30T00:00:00.000Z', { login: 'roller-ci', outcome: 'aborted' }),
  report('own', '2030-01-31T11:00:00.000Z', { login: 'baton' }),
  report('namesake', '2030-01-31T11:30:00.000Z', { login: 'operator-baton' }),
];

test.each([
  [{}, 'old ci own namesake'],
  [{ author: ['roller-ci'] }, 'ci'],
  [{ author: ['ci', 'operator-baton'] }, 'ci namesake'],
  [{ author: ['baton'] }, 'own'],
  [{ author: ['unknown'] }, 'old'],
  [{ outcome: ['aborted', 'failed'] }, 'ci'],
  [{ since: '1h' }, 'own namesake'],
  [{ since: '30d12h' }, 'old ci own namesake'],
  [{ since: '2030-01-30', until: '2030-01-31T12:00:00+01:00' }, 'ci'],
  [{ until: '7d', outcome: ['succeeded'] }, 'old'],
])('the filters %j leave %s', (filters, ids) => {
  expect(reports.filter(filterOf(filters, now)).map(({ id }) => id)).toEqual(ids.split(' '));
});

test.each([
  [{ since: 'yesterday' }, '--since: expected an age'],
  [{ until: '2030-02-30' }, '--until: expected an age'],
  [{ since: '2030-01-31T12:00:00' }, '--since: expected an age'],
  [{ since: '' }, '--since: expected an age'],
  [{ since: '1h', until: '2h' }, '--since must be earlier than --until'],
])('the filters %j are refused', (filters, message) => {
  expect(() => filterOf(filters, now)).toThrow(message);
});

test('a note is never shown as the author, and cannot add a row', () => {
  const forged = { ...reports[0], requestedBy: 'ada\n2030-01-02  prod  r9  delete' };
  expect(trailTable([forged], []).split('\n')).toEqual([
    expect.stringMatching(/AUTHOR +NOTE/),
    expect.stringMatching(/ unknown +ada 2030-01-02 prod r9 delete /),
  ]);
});
