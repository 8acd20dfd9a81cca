// @module-tag real
// @module-tag ci

// The package's client and its examples. A roll of a cluster that does not exist gives a real report at once.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { busAddress } from '../../shared/bus/address.ts';
import { Bus } from '../../shared/bus/connection.ts';
import { Client } from '../../shared/client/client.ts';
import { subjects } from '../../shared/contract/subjects.ts';
import { Installation } from '../support/installation.ts';
import { checkout } from '../support/package.ts';

let baton;
beforeAll(async () => {
  baton = await Installation.start();
});
afterAll(() => baton?.destroy());

const runExample = (name, args, env = {}) =>
  execa(process.execPath, [`deploy/examples/${name}.mjs`, ...args], {
    cwd: checkout,
    env: { ...baton.env, ...env },
    reject: false,
  });

/** It stops in the middle of the last, which so stays unread. */
async function take(name, cluster, count) {
  const ids = [];
  for await (const { id } of baton.client.unreadReports(name, { cluster })) if (ids.push(id) === count) break;
  return ids;
}

test('a bad request or name is refused before anything is sent', async () => {
  const { client } = baton;
  await expect(client.roll('prod', { verison: 'v1.34.3' })).rejects.toThrow('did you mean "version"?');
  await expect(client.roll('prod.*')).rejects.toMatchObject({ code: 'BadRequest' });
  await expect(client.findReport('*', '*')).rejects.toMatchObject({ code: 'BadRequest' });
  await expect(client.ask('status', { cluster: 'prod 1\r\nPING' })).rejects.toMatchObject({
    code: 'BadRequest',
  });
  await expect(client.unreadReports('a.b').next()).rejects.toMatchObject({ code: 'BadRequest' });
  expect(await baton.json('reports')).toEqual([]);
});

test('a named reader goes on from where it left off, also after NATS was away', async () => {
  for (const id of ['r1', 'r2', 'r3']) await baton.client.roll('one', { id });
  await baton.client.roll('other');
  expect(await take('audit', 'one', 2)).toEqual(['r1', 'r2']);
  expect(await take('audit', 'one', 2)).toEqual(['r2', 'r3']);
  expect(await take('second', 'one', 1)).toEqual(['r1']);
  await expect(take('audit', 'other', 1)).rejects.toThrow('the name audit is taken');

  const reader = baton.client.unreadReports('audit', { cluster: 'one' });
  expect((await reader.next()).value.id).toBe('r3');
  const next = reader.next();
  await baton.client.ask('list', {});
  baton.signal('nats-server', 'SIGTERM');
  await expect.poll(() => baton.processes('nats-server')).toEqual([]);
  await baton.json('up', '--detach', '--no-restart');
  await expect.poll(() => baton.client.connected).toBe(true);
  await baton.client.roll('one', { id: 'r4' });
  expect((await next).value.id).toBe('r4');
  await reader.return();
});

test('closing a client ends its waits', async () => {
  const client = await Client.connect(busAddress(baton.layout, 'operator', {}));
  const reports = client.reports(undefined, undefined, { range: 'all' });
  const waiting = client.follow('one', 'never').catch((error) => error);
  await reports.next();
  await client.ask('list', {});
  await client.close();
  expect(await waiting).toBeInstanceOf(Error);
  while (!(await reports.next()).done);
});

test('a spoilt report keeps no reader from those behind it', async () => {
  const scheduler = await Bus.connect(busAddress(baton.layout, 'scheduler', {}), 'test');
  await scheduler.jetStream().publish(subjects.report('spoilt', 'r1'), 'no report');
  await scheduler.close();
  await baton.client.roll('spoilt', { id: 'behind' });
  expect(await take('careful', 'spoilt', 1)).toEqual(['behind']);
  await expect(baton.client.follow('spoilt', 'r1')).rejects.toMatchObject({ code: 'DamagedState' });
});

test("the CI job's exit code is the roll's, and a second run attaches", async () => {
  const first = await runExample('roll-and-wait', ['absent', 'v1.34.3', 'build-7']);
  expect(first.exitCode).toBe(1);
  expect(JSON.parse(first.stdout)).toMatchObject({
    id: 'build-7',
    errorCode: 'UnknownCluster',
    login: 'operator',
    requestedBy: 'ci',
  });
  expect((await runExample('roll-and-wait', ['absent', 'v1.34.3', 'build-7'])).stdout).toBe(first.stdout);
});

test('the subscriber posts each failure, through a webhook that fails once and a crash of its own', async () => {
  const posted = [];
  let calls = 0;
  const webhook = createServer(async (request, response) => {
    const { report } = await json(request);
    if (++calls > 1) posted.push(report.id);
    response.writeHead(calls > 1 ? 204 : 500).end();
  });
  await once(webhook.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void webhook.close());

  for (const id of ['before-the-crash', 'while-it-was-down']) {
    await baton.client.roll('absent', { id });
    const subscriber = runExample('post-failures', [], {
      WEBHOOK_URL: `http://127.0.0.1:${webhook.address().port}`,
    });
    onTestFinished(() => void subscriber.kill());
    await expect.poll(() => posted).toContain(id);
    subscriber.kill('SIGKILL');
    await subscriber;
  }
  const all = (await baton.json('reports')).map(({ id }) => id);
  expect([...new Set(posted)]).toEqual(all);
  expect(posted.length).toBeLessThanOrEqual(all.length + 1);
});
