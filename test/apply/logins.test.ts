// @module-tag real
// @module-tag offline
// Several files under the logins of `baton nats-config`. The host is simulated.

import { afterAll, beforeAll, expect, it } from 'vitest';
import { Bus } from '../../shared/bus/connection.ts';
import { Client } from '../../shared/client/client.ts';
import { simulateKeepingHost } from '../bench/simulated-hosts.ts';
import { eventually } from '../support/basics.ts';
import { Logins } from '../support/logins.ts';

const records = new Map();
let logins;
let host;
let admin;

beforeAll(async () => {
  logins = await Logins.write(undefined, { flags: ['--operator', 'admin', 'team=one,two'] });
  await logins.startServer();
  logins.startService('scheduler', 'roll-scheduler');
  host = await Bus.connect(logins.address('host-north'), 'test');
  await simulateKeepingHost(host, 'north', records);
  admin = await Client.connect(logins.address('operator-admin'));
  await eventually(() => admin.ask('list', {}));
});
afterAll(async () => {
  await Promise.all([host?.close(), admin?.close()]);
  await logins?.destroy();
});

const apply = (login, specs, ...flags) =>
  logins.run(login, 'apply', '-f', ...specs.map((spec) => logins.desk.file(spec)), '--json', ...flags);

it('a limited login applies its own files one by one, and none beside a file of another cluster', async () => {
  const refused = await apply('operator-team', [{ name: 'one' }, { name: 'other' }]);
  expect(JSON.parse(refused.stdout)).toMatchObject([{ errorCode: 'Cancelled' }, { errorCode: 'NotAllowed' }]);
  expect(records.size).toBe(0);
  expect(await apply('operator-team', [{ name: 'one' }, { name: 'two' }])).toMatchObject({
    exitCode: 0,
    stderr: expect.stringContaining('one by one'),
  });
  const pruning = await apply('operator-team', [{ name: 'one' }], '--prune', '--selector=!kept');
  expect(JSON.parse(pruning.stdout).errorCode).toBe('NotAllowed');
  expect([...records.values()].map(({ state }) => state)).toEqual(['running', 'running']);
});

it("the reports of a fleet roll's creates and prunes have the login that applied the files", async () => {
  const labels = { team: 'admin' };
  await apply('operator-admin', [{ name: 'old', labels }]);
  expect(
    (await apply('operator-admin', [{ name: 'new', labels }], '--prune', '--selector=team=admin')).exitCode,
  ).toBe(0);
  const authors = [];
  for (const name of ['new', 'old'])
    for await (const { action, login } of admin.reports(name, undefined, { range: 'past' }))
      authors.push(`${action} ${name} ${login}`);
  expect(authors).toEqual(['create new', 'create old', 'delete old'].map((what) => `${what} operator-admin`));
});
