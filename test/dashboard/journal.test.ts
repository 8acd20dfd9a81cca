import { expect, test } from 'vitest';
import { Journal } from '../../dashboard/journal.ts';
import { keptReports } from '../../dashboard/news.ts';
import { cluster, haltedFleet, hoursAgo, report } from './scenes.ts';

function journalOf(...news) {
  const journal = new Journal();
  for (const each of news) journal.add(each);
  return journal;
}

test('a page gets only what is new to it, and everything if its cursor is from another run', () => {
  const [list, one] = [
    { type: 'clusters', clusters: [] },
    { type: 'cluster', cluster: cluster('prod') },
  ];
  const journal = journalOf(list);
  const { cursor } = journal.since('');
  journal.add(one);
  expect(journal.since(cursor).news).toEqual([one]);
  expect(journalOf(list, one).since(cursor).news).toEqual([list, one]);
  journal.add(list);
  expect(journal.since('').news).toEqual([list]);
});

test("a summary that comes late does not replace its fleet roll's report", () => {
  const ended = { type: 'fleet', fleet: haltedFleet() };
  const late = { type: 'fleet', fleet: haltedFleet({ phase: 'stopping', doneAt: undefined }) };
  expect(journalOf(ended, late).since('').news).toEqual([ended]);
});

test('the newest reports are kept, in whatever order they come', () => {
  const reports = Array.from({ length: keptReports + 5 }, (_, at) => ({
    type: 'report',
    report: report(`r${at}`, { doneAt: hoursAgo(at) }),
  }));
  expect(journalOf(...reports).since('').news).toEqual(reports.slice(0, keptReports));
});
