// @module-tag real
// @module-tag ci

import { writeFileSync } from 'node:fs';
import { afterAll, describe, expect, it } from 'vitest';
import { Client } from '../../shared/client/client.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { Installation, versions } from '../support/installation.ts';

const baton = new Installation();
afterAll(() => baton.destroy());

const file = baton.file({ name: 'prod' });
const needingBaton = [
  ['status'],
  ['status', 'prod'],
  ['roll', 'prod'],
  ['apply', '-f', file],
  ['get', 'prod'],
  ['delete', 'prod'],
  ['reports'],
  ['watch'],
  ['logs', 'prod'],
  ['env'],
];

async function expectFailure(args, code, cause) {
  const { exitCode, stdout, stderr } = await baton.run(...args);
  expect({ args, exitCode, stdout, stderr }).toEqual({
    args,
    exitCode: code,
    stdout: '',
    stderr: expect.stringContaining(cause),
  });
}

describe('a command says to run baton up', () => {
  it('before Baton has ever run', async () => {
    for (const args of [...needingBaton, ['kubeconfig', 'prod']])
      await expectFailure(args, 1, 'run `baton up`');
  });

  it('when NATS runs and the scheduler does not, and leaves no request behind', async () => {
    await baton.up();
    await baton.kill('roll-scheduler');
    await expectFailure(['roll', 'prod'], 1, 'run `baton up`');
    await baton.up();
    const { id } = await baton.roll('prod');
    expect((await baton.json('reports')).map((report) => report.id)).toEqual([id]);
  });

  it('after baton down', async () => {
    await baton.json('down');
    for (const args of needingBaton) await expectFailure(args, 1, 'run `baton up`');
  });
});

it('does not advise baton up for a NATS that is on another address', async () => {
  await expect(Client.connect({ url: `nats://127.0.0.2:${await findFreePort()}` })).rejects.toThrow(
    /does not answer .*: check that it runs, and that this machine can reach it$/,
  );
});

describe('a wrong call exits with 2 and names the cause', () => {
  it.each([
    [['rol', 'prod'], 'Did you mean roll?'],
    [['roll'], "missing required argument 'name'"],
    [['roll', 'prod', '--watch', '5'], 'watch: expected a duration'],
    [
      ['roll', 'prod', '--to', 'latest'],
      'expected a version such as v1.37.3, or a minor such as 1.37, got "latest"',
    ],
    [['roll', 'prod.*'], 'expected a DNS label'],
    [['service', 'relay'], 'Allowed choices'],
    [['tools', 'install', 'nginx'], '"nginx" is not a program that Baton runs'],
    [['apply', '-f', '/nonexistent.yaml'], '/nonexistent.yaml'],
  ])('%j', (args, cause) => expectFailure(args, 2, cause));

  it('for a misspelt field, with its line', async () => {
    const path = baton.layout.path('misspelt.yaml');
    writeFileSync(
      path,
      'name: prod\ndistribution: kubernetes\nversion: v1.33.4\nstore:\n  kind: kine\n  dnsFile: /dsn\n',
    );
    await expectFailure(['apply', '-f', path], 2, 'line 6: unknown field "store.dnsFile"');
  });
});

it('baton up runs in the foreground until Ctrl-C, and keeps its port and login', async () => {
  const before = await baton.up().then(() => baton.json('env'));
  await baton.json('down');
  const up = baton.run('up');
  await expect.poll(async () => (await baton.json('status')).services).toHaveLength(5);
  expect(await baton.json('env')).toEqual(before);
  expect((await baton.run('service', 'slot-placer')).stderr).toContain('slot-placer is already running');
  up.kill('SIGINT');
  expect((await up).exitCode).toBe(0);
  expect(baton.processes('nats-server', 'relay', 'slot-placer', 'supervisor')).toEqual([]);
});

it('baton tools installs by name and version, and lists what it has', async () => {
  const [installed] = await baton.json('tools', 'install', 'kube-apiserver@1.33.4');
  expect(installed).toMatchObject({ name: 'kubernetes', version: versions.old });
  expect(await baton.json('tools', 'list')).toContainEqual(installed);
});
