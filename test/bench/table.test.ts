import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { countRow, ratioRow } from './ratio.ts';
import { groups, readResults, resultsDir } from './results.ts';
import { page, tableOf, withTable } from './table.ts';

const saved = readResults(resultsDir);

test("the docs' table shows the saved results: if not, run `npm run bench -- --table`", () => {
  const text = readFileSync(page, 'utf8');
  expect(text).toBe(withTable(text, saved));
});

test('each saved result belongs to a group', () => {
  expect(groups).toEqual(expect.arrayContaining(saved.map(({ group }) => group)));
});

test('the table marks a missed target, and says which groups were measured elsewhere', () => {
  const setting = { machine: 'two cores', node: 'v20', kubernetes: 'v1.37.3', date: '2026-12-01' };
  const slow = { what: 'Time', baseline: 'by hand', unit: 'ms', target: 1.3, goal: 1.1 };
  const results = [
    { ...setting, group: 'start', rows: [ratioRow({ ...slow, ours: [30, 40, 10], theirs: [20, 20, 10] })] },
    { ...setting, group: 'chart', date: '2026-12-02', rows: [countRow('Failed', 0, 9)] },
    { ...setting, group: 'idle', node: 'v22', rows: [] },
  ];
  expect(tableOf(results).split('\n')).toEqual([
    'The rows of `start` and `chart` were measured from 2026-12-01 to 2026-12-02, on two cores, Node v20 and Kubernetes v1.37.3.',
    'The rows of `idle` were measured on 2026-12-01, on two cores, Node v22 and Kubernetes v1.37.3.',
    '',
    '| Group | What | Baseline | Baton / baseline | Result (least to most) | Target; goal |  |',
    '| --- | --- | --- | --- | --- | --- | --- |',
    '| `start` | Time | by hand | 30 / 20 ms | 1.5x (1x to 2x) | 1.3x; 1.1x | **missed** |',
    '| `chart` | Failed |  |  | 0 of 9 | 0 | goal |',
  ]);
});
