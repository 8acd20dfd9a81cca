import { expect, test } from 'vitest';
import { adviceOnCluster } from '../../dashboard/page/advice/cluster.ts';
import { combine } from '../../services/roll-scheduler/api/replica-status.ts';
import { leftoversOn } from '../../services/roll-scheduler/api/status.ts';
import { hostsOf, isDegraded, replicaCells } from '../../shared/client/replicas.ts';
import { Layout } from '../../shared/host/layout.ts';
import { judge } from '../../shared/host/observe/conditions.ts';
import { observeInstallation, renewalsOf } from '../../shared/host/observe/installation.ts';
import { tempDir } from '../support/basics.ts';
import { allServing, recordOn, statusOn } from './lineups.ts';

const silent = (host) => ({ name: 'prod', host, ready: false, message: `${host} is silent`, conditions: [] });

/** The cluster's status, where each host is healthy unless `answers` has another answer for it. */
const combined = (states, answers = {}, options = {}) =>
  combine(
    Object.entries(states).map(([host, state]) => ({
      replica: { host, state, address: `${host}:6443` },
      status: answers[host] ?? statusOn(host, states, options),
    })),
  );

test('three healthy replicas show who leads, and that one voter may fail', () => {
  const status = combined(allServing, {}, { leader: 'b' });
  expect(status).toMatchObject({ ready: true, message: '3 replicas serve', quorum: { up: 3, spare: 1 } });
  expect(status.replicas.map(replicaCells)).toEqual([
    ['a', 'a:6443', 'serving', 'v1.33.4', 'follower', 'leading', 'yes'],
    ['b', 'b:6443', 'serving', 'v1.33.4', 'leader', 'standby', 'yes'],
    ['c', 'c:6443', 'serving', 'v1.33.4', 'follower', 'standby', 'yes'],
  ]);
});

test('with a silent host the cluster is ready and degraded, and is shown from a host that serves', () => {
  const status = combined(allServing, { a: silent('a') }, { leader: 'b' });
  expect(status).toMatchObject({
    host: 'b',
    ready: true,
    message: "degraded: 2 of 3 replicas serve; 2 of etcd's 3 voters are up, and no more may fail",
  });
  expect(replicaCells(status.replicas[0]).at(-1)).toBe('unknown: a is silent');
});

test('a lost quorum is named, and the dashboard offers a rebuild from the survivor', () => {
  const c = statusOn('c', allServing, { leader: '' }, { drift: 'kube-apiserver is not ready' });
  const status = combined(allServing, { a: silent('a'), b: silent('b'), c });
  expect(status).toMatchObject({
    ready: false,
    message: "1 of etcd's 3 voters is up, and the quorum is lost",
    quorum: { voters: 3, up: 1, spare: -1 },
  });
  expect(adviceOnCluster(status).at(-1).command).toBe('baton rebuild prod --from c');
});

test('a quorum is not called lost while a member knows a leader, or while no host answers', () => {
  const [a, b, c] = ['a', 'b', 'c'].map(silent);
  expect(combined(allServing, { a, b }).quorum).toEqual({ voters: 3, up: 2, spare: 0 });
  expect(combined(allServing, { a, b, c })).toMatchObject({ ready: false, quorum: undefined });
});

test('a replica that is behind does not count as serving, even if its host has not heard of that', () => {
  const status = combined({ ...allServing, c: 'behind' }, { c: statusOn('c', allServing) });
  expect(status.message).toBe(
    "degraded: 2 of 3 replicas serve; 3 of etcd's 3 voters are up, and 1 more may fail",
  );
});

test.each(['joining', 'leaving', 'former'])('a %s replica does not make the cluster degraded', (state) => {
  const status = combined({ d: state, ...allServing });
  expect([status.host, status.ready, isDegraded(status)]).toEqual(['a', true, false]);
  expect(hostsOf(status).includes('d')).toBe(state !== 'former');
});

test("the user's Postgres has no quorum to show, and one replica is enough", () => {
  const status = combined({ a: 'serving', b: 'serving' }, { a: silent('a') }, { kind: 'kine' });
  expect(status).toMatchObject({
    ready: true,
    quorum: undefined,
    message: 'degraded: 1 of 2 replicas serve',
  });
});

test('the last backup is the latest that any replica has taken', () => {
  const backedUp = (host, lastAt) => ({ ...statusOn(host, allServing), backups: { lastAt } });
  const answers = { a: backedUp('a', '2030-01-01'), b: backedUp('b', '2030-01-02') };
  expect(combined(allServing, answers).backups).toEqual({ lastAt: '2030-01-02' });
});

test('a cluster that is alone again has no list of replicas', () => {
  const a = statusOn('a', { a: 'serving' });
  expect(a.replicas).toBeUndefined();
  expect(combined(allServing, { a, b: silent('b'), c: silent('c') })).toEqual(a);
});

async function observed(state, members = []) {
  const record = { ...recordOn('c', { ...allServing, c: state }), members };
  const observer = { layout: new Layout(tempDir()), config: {} };
  const seen = await observeInstallation(observer, record, AbortSignal.timeout(5000));
  return { seen, verdicts: judge({ ...seen, frontBackend: '127.0.0.1:1' }) };
}

test.each(['joining', 'behind', 'leaving', 'former'])(
  'a %s replica needs no server, but does need its front',
  async (state) => {
    const { seen, verdicts } = await observed(state);
    expect(verdicts.map(({ reason }) => reason)).toEqual(['Forwarding', 'Steady', 'NoDrift', 'LeaseFresh']);
    expect(judge(seen)[0].message).toBe('the front has no backend: the relay is not running');
  },
);

test('a replica that is behind has drifted if its member of etcd is dead, since that still votes', async () => {
  const dead = {
    name: 'etcd',
    role: 'store',
    instance: { ...recordOn('c', allServing).members[0].instance, pid: 2 ** 23 },
  };
  expect((await observed('behind', [dead])).verdicts[0].message).toBe('etcd is not running');
});

test("another host's lease is judged only when it is so old that nobody can be leading", () => {
  const renewedAgo = (seconds) => ({
    spec: { holderIdentity: 'gone_1', renewTime: new Date(Date.now() - 1000 * seconds).toISOString() },
  });
  const [recent, old] = [renewedAgo(70), renewedAgo(200)];
  expect(renewalsOf(recordOn('c', allServing), [recent, old], 40_000)).toEqual([old.spec.renewTime]);
});

test('a replica is no leftover, and a copy that has left the lineup is one', () => {
  const hosts = [{ name: 'a', clusters: ['prod'] }];
  const why = (stored) => leftoversOn('b', [{ cluster: 'prod', ...stored }], hosts).map((each) => each.why);
  expect(why({ state: 'live', isReplica: true })).toEqual([]);
  expect(why({ state: 'stopped', isReplica: true })).toEqual(['deleted']);
  expect(why({ state: 'stopped', isReplica: false, movedTo: 'a' })).toEqual(['moved']);
});
