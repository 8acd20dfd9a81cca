// @module-tag real
// @module-tag chaos

import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { awaitExit, signalProcess } from '../../shared/system/signals.ts';
import { afterCommand, afterRelay, beforeCommand, duringCommand } from '../support/chaos/aim.ts';
import { cluster, useRig } from '../support/chaos/rig.ts';
import { between } from '../support/chaos/seed.ts';
import { rollThrough, survive } from '../support/chaos/verdict.ts';

const rig = useRig();
const costly = { hitsTheDataPath: true };

const server = (side) => rig.baton.member(cluster, 'kube-apiserver', rig.record.roll[side]).instance;
const killNewServer = () => awaitExit(server('to'), 0);

it('the new server is killed just before the commit', async () => {
  const [report] = await survive(rig, 'the new server killed before the commit', () =>
    rollThrough(rig, beforeCommand(rig, 'commit', killNewServer)),
  );
  expect(report).toMatchObject({ outcome: 'aborted', errorCode: 'MemberExited' });
  expect(report).not.toHaveProperty('persistedAt');
});

it('the new server is killed just after the commit', async () => {
  const [report] = await survive(
    rig,
    'the new server killed after the commit',
    () => rollThrough(rig, afterCommand(rig, 'commit', killNewServer)),
    costly,
  );
  expect(report).toMatchObject({
    outcome: 'rolledBack',
    errorCode: 'MemberExited',
    persistedAt: expect.any(String),
  });
});

it('the old server hangs with clients on it: it is killed, and the front closes and counts one that stays', async () => {
  let closed;
  async function joinOldServer() {
    const client = connect({ host: '127.0.0.1', port: rig.record.front.port, allowHalfOpen: true });
    onTestFinished(() => client.destroy());
    closed = new Promise((resolve) => client.on('end', resolve).on('error', resolve).resume());
    await once(client, 'connect');
    // The relay takes connections in order, so the one above has its backend when this is answered.
    await rig.baton.kube(cluster, '/version');
    signalProcess(server('from'), 'SIGSTOP');
  }
  const [report] = await survive(
    rig,
    'the old server hung',
    () => rollThrough(rig, beforeCommand(rig, 'commit', joinOldServer)),
    costly,
  );
  expect(report).toMatchObject({ outcome: 'succeeded', oldKilled: true, openOnOldAtStop: report.drained });
  expect(report.drained).toBeGreaterThanOrEqual(1);
  await closed;
});

/** slot-placer starts it again. */
const stopPostgres = (signal) => () => signalProcess(rig.baton.member(cluster, 'postgres').instance, signal);

it.each([
  [
    'restarted during the backup',
    () => duringCommand(rig, 'backUp', stopPostgres('SIGINT'), { delayMs: 100 }),
  ],
  [
    'restarted while placing',
    () => duringCommand(rig, 'place', stopPostgres('SIGINT'), { delayMs: between('postgres', 0, 4000) }),
  ],
  ['killed just after the commit', () => afterCommand(rig, 'commit', stopPostgres('SIGKILL'))],
  ['killed while requests are parked', () => afterRelay(rig, 'seal', stopPostgres('SIGKILL'))],
])('Postgres is %s', async (_, fault) => {
  const { instance } = rig.baton.member(cluster, 'postgres');
  const [report] = await survive(
    rig,
    'Postgres restarted or killed',
    () => rollThrough(rig, fault(), { version: rig.otherVersion }),
    costly,
  );
  expect(report.outcome).not.toBe('failed');
  expect(rig.baton.member(cluster, 'postgres').instance).not.toEqual(instance);
});
