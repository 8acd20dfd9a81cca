import { expect, test } from 'vitest';
import { select } from '../../services/roll-scheduler/fleet/select.ts';
import { candidate, requestOf } from './support.ts';

test.each([
  ['env=prod', ['a', 'b']],
  ['env == prod, tier != edge', ['a']],
  ['tier', ['b']],
  ['!tier', ['a', 'c']],
  ['env!=prod', ['c']],
  ['!constructor', ['a', 'b', 'c']],
])('%s selects %j', (selector, names) => {
  const all = [
    candidate('a'),
    candidate('b', { labels: { env: 'prod', tier: 'edge' } }),
    candidate('c', { labels: undefined }),
  ];
  expect(select(requestOf({ selector }), all).map(({ cluster }) => cluster)).toEqual(names);
});

test.each(['', 'env=', 'env=prod,', '=prod', 'env in (prod)', 'a=b=c'])(
  'the selector %j is refused',
  (selector) => {
    expect(() => requestOf({ selector })).toThrow('labels such as');
  },
);

test.each([
  [{}, ['v1.34.3', '1.33.5'], 'v1.33.5', 'fetching'],
  [{}, ['v1.33.5', '1.33=v1.34.3'], 'v1.34.3', 'fetching'],
  [{ version: 'v1.34.1' }, ['v1.33.5'], 'v1.33.5', 'skipped'],
  [{ version: 'v1.33.10' }, ['v1.33.5'], 'v1.33.5', 'skipped'],
  [{ distribution: 'k3s', version: 'v1.33.4+k3s1' }, ['v1.33.5', 'v1.33.4+k3s2'], 'v1.33.4+k3s2', 'fetching'],
  [
    { distribution: 'custom', custom: 'kcp', version: 'v0.28.0' },
    ['v1.33.5', 'kcp=v0.28.1'],
    'v0.28.1',
    'fetching',
  ],
])('%j with %j goes to %s', (spec, to, toVersion, state) => {
  expect(select(requestOf({ to, allowMinor: true }), [candidate('a', spec)])).toMatchObject([
    { toVersion, state },
  ]);
});

test.each([
  [{ to: ['v1.34.3'] }, 'pass --allow-minor'],
  [{ to: ['v1.35.0'], allowMinor: true }, 'skips a minor'],
  [{ to: ['v1.33.5', 'v1.33.6'] }, 'two versions for kubernetes 1.33'],
  [{ to: ['1.32=v1.33.5'] }, 'no --to is for that'],
])('%j is refused', (fields, why) => {
  expect(() => select(requestOf(fields), [candidate('a')])).toThrow(why);
});
