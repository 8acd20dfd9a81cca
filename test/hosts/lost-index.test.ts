// @module-tag real

import { cpSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { serviceNames } from '../../shared/contract/subjects.ts';
import { listIfPresent } from '../../shared/system/files.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { smallStack } from '../support/cluster.ts';
import { Installation, versions } from '../support/installation.ts';
import { startNats } from '../support/nats.ts';
import { boot, startTwoHosts } from '../support/two-hosts.ts';

const [desk, scheduler, north, south] = Array.from({ length: 4 }, () => new Installation());
const out = desk.layout.path('nats-config');
const prod = { name: 'prod', stack: smallStack, labels: { env: 'prod' } };
let port;
let stopNats;
let backup;

async function answer(...args) {
  const { exitCode, stdout } = await desk.run(...args, '--json');
  return { exitCode, ...JSON.parse(stdout) };
}

/** The scheduler goes down with NATS, and so remembers only what is on its disk. */
async function loseNatsData() {
  await scheduler.kill('roll-scheduler');
  await stopNats();
  rmSync(join(out, 'server', 'data'), { recursive: true });
  stopNats = await startNats(join(out, 'server'), port);
  await boot(scheduler);
}

beforeAll(async () => {
  ({ port, stopNats } = await startTwoHosts({ desk, scheduler, north, south }, (baton) => ({
    bounds: { watch: '0s', ...(baton === scheduler && { wait: '10s' }) },
    fileDirs: [desk.layout.root],
  })));
  await desk.apply({ ...prod, host: 'north' });
  backup = desk.layout.path('backup');
  cpSync((await desk.json('backup', 'prod')).path, backup, { recursive: true });
});
afterAll(async () => {
  await stopNats?.();
  for (const baton of [north, south, scheduler, desk]) await baton.destroy();
});

it('a roll that NATS has forgotten is reported as it ended, and its id stays taken', async () => {
  const expiresAt = new Date(Date.now() + 3.6e6).toISOString();
  const ran = [];
  for (const id of ['late', 'reused', 'unheard'])
    ran.push(await desk.json('roll', 'prod', '--id', id, '--expires-at', expiresAt));
  await loseNatsData();

  expect(
    await desk.json('roll', 'prod', '--id', 'late', '--expires-at', '2020-01-01T00:00:00Z'),
  ).toMatchObject({
    outcome: 'succeeded',
    persistedAt: ran[0].persistedAt,
  });
  expect(await answer('rollback', 'prod', '--id', 'reused')).toMatchObject({
    exitCode: 1,
    errorCode: 'IdTaken',
  });
  const report = await desk.json('roll', 'prod', '--id', 'reused');
  expect(report).toMatchObject({ outcome: 'succeeded', persistedAt: ran[1].persistedAt });
  expect(report).not.toHaveProperty('action');
});

it.each([
  ["the scheduler's", south],
  ["another host's", scheduler],
])(
  'a host that is down when NATS loses its data gets no twin of its cluster, by %s copy of the index',
  async (_, other) => {
    await north.kill(...serviceNames);
    await scheduler.kill('roll-scheduler');
    rmSync(other.layout.path('index'), { recursive: true });
    await loseNatsData();

    expect(await answer('apply', '-f', desk.file(prod))).toMatchObject({
      errorCode: 'Unreachable',
      error: expect.stringContaining('baton hosts forget north'),
    });
    expect(await desk.refusal('restore', 'prod', '--from', backup, '--yes')).toContain(
      'host north does not answer',
    );
    expect(listIfPresent(south.layout.records)).toEqual([]);
    expect((await desk.run('status')).stdout).toMatch(
      /prod +north .*unknown: host-authority on host north does not answer/,
    );
  },
);

it('a roll that may have run on that host is not reported as refused', async () => {
  expect(await answer('roll', 'prod', '--id', 'unheard')).toMatchObject({
    outcome: 'failed',
    error: expect.stringContaining('it is unknown whether this roll ran'),
  });
});

it('a fleet roll that could not see every cluster is no success, and other names are free to use', async () => {
  await desk.apply({ ...prod, name: 'other' });
  expect(await answer('fleet', 'roll', '-l', 'env=prod', '--to', versions.old)).toMatchObject({
    exitCode: 1,
    outcome: 'partial',
    unreachable: ['prod'],
  });
  await desk.json('delete', 'other', '--purge', '--yes');
});

it('only a host that is gone can be forgotten, and then its names are free until it returns', async () => {
  expect(await desk.refusal('hosts', 'forget', 'south')).toContain('host south answers');
  expect(await desk.json('hosts', 'forget', 'north')).toMatchObject([{ name: 'south' }]);
  await loseNatsData();
  await expect.poll(() => desk.apply(prod, '--diff')).toMatchObject({ action: 'create' });
  await boot(north);
  expect(await desk.apply(prod, '--diff')).toMatchObject({ action: 'none' });
});

it('what a move leaves on the old host is listed, is not taken for the cluster, and can be purged there', async () => {
  await desk.json('delete', 'prod');
  await desk.json(
    'restore',
    'prod',
    '--from',
    backup,
    '--host',
    'south',
    '--port',
    String(await findFreePort()),
    '--yes',
    '--abandon-newer',
  );
  await south.kill(...serviceNames);
  await loseNatsData();
  expect(await desk.refusal('apply', '-f', desk.file(prod))).toContain('prod is on host south');
  await boot(south);

  await expect
    .poll(() => desk.json('status'))
    .toMatchObject({
      clusters: [{ name: 'prod', host: 'south', ready: true }],
      stored: [{ cluster: 'prod', host: 'north', why: 'moved', movedTo: 'south' }],
    });
  await desk.json('delete', 'prod', '--purge', '--host', 'north', '--yes');
  expect(existsSync(north.layout.cluster('prod'))).toBe(false);
  expect(await desk.json('status')).toMatchObject({ clusters: [{ host: 'south', ready: true }], stored: [] });
});
