// @module-tag real
// @module-tag offline
// @module-tag ci

import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { findFreePort } from '../../shared/system/ports.ts';
import { toolSettings } from '../../shared/tools/index.ts';
import { expectOnlySlot, processesUsing, unnoticed, untouched } from '../support/cluster.ts';
import { example, exampleFile } from '../support/examples.ts';
import { Installation, versions } from '../support/installation.ts';
import { oldEtcd, programsOf } from '../support/programs.ts';

const cluster = 'api';
const bare = example('host-config').distributions['bare-apiserver'];
bare.command[0] = bare.command[0].replace('/opt', toolSettings().cacheDir);
let baton;

const define = (distributions) => baton.configure({ distributions, bounds: { gate: '20s' } });

beforeAll(async () => {
  baton = await Installation.start({ bounds: { gate: '20s' } });
  define({ 'bare-apiserver': bare });
  await baton.json('apply', '-f', exampleFile(baton, 'custom'));
});
afterAll(() => baton?.destroy());

describe('a custom distribution', () => {
  it('rolls to the next minor under load', async () => {
    expect((await baton.status(cluster)).members.map(({ name }) => name)).toEqual(['etcd', 'bare-apiserver']);
    const report = await unnoticed(baton, cluster, () => baton.roll(cluster, { version: versions.new }));
    expect(report).toMatchObject({
      outcome: 'succeeded',
      fromVersion: versions.old,
      toVersion: versions.new,
      backup: expect.any(String),
    });
    await expectOnlySlot(baton, cluster, 'b');
  });

  it.each([
    ['an empty command line', { command: [] }, 'the command line is empty'],
    [
      'no port',
      { command: bare.command.filter((each) => !each.includes('{port}')) },
      'listens, and has no port',
    ],
    ['an unused port', { ports: ['metrics'] }, 'use {port.metrics}'],
    ['no gate', { gate: undefined }, 'has no gate'],
    ['an empty gate', { gate: {} }, 'has no gate'],
    ['a misspelt placeholder', { command: [...bare.command, '--x={prot}'] }, '{prot} is not one of'],
  ])('with %s is refused', async (_, change, words) => {
    define({ 'bare-apiserver': { ...bare, ...change } });
    const report = await untouched(baton, cluster, () => baton.roll(cluster));
    expect(report).toMatchObject({
      outcome: 'refused',
      errorCode: 'BadConfig',
      error: expect.stringContaining(words),
    });
  });

  it('that the host does not have is refused by name', async () => {
    define({ 'bare-apiserver': bare });
    const refusal = await baton.run(
      'apply',
      '-f',
      baton.file({ name: 'other', distribution: 'custom', custom: 'kcp' }),
    );
    expect(refusal).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('no distribution "kcp" (it has: bare-apiserver)'),
    });
  });

  it("can be a server with none of Kubernetes's resources: etcd's proxy, on the user's own etcd", async () => {
    // The proxy of 3.6 dials itself, and exits unless it trusts its own certificate.
    const { etcd } = await programsOf('etcd', oldEtcd);
    const url = `http://127.0.0.1:${await findFreePort()}`;
    const own = [
      `--data-dir=${baton.layout.path('own-etcd')}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
    ];
    const store = execa(etcd, [...own, `--listen-peer-urls=http://127.0.0.1:${await findFreePort()}`], {
      stdio: 'ignore',
      reject: false,
    });
    onTestFinished(async () => {
      store.kill();
      await store;
    });
    const command = [
      ...[etcd, 'grpc-proxy', 'start', '--listen-addr=127.0.0.1:{port}', '--data-dir={slotDir}'],
      '--endpoints={storeUrl}',
      ...['--cert-file={serverCert}', '--key-file={serverKey}'],
    ];
    define({ proxy: { command, gate: { path: '/health' }, kubernetesApi: false } });
    await baton.apply({
      name: 'plain',
      distribution: 'custom',
      custom: 'proxy',
      store: { kind: 'etcd', external: { endpoint: url } },
      version: oldEtcd,
    });
    expect(await baton.roll('plain')).toMatchObject({ outcome: 'succeeded', to: 'b' });
    expect(await baton.kube('plain', '/health')).toMatchObject({ health: 'true' });
    expect(processesUsing(baton.layout.slot('plain', 'a'))).toEqual([]);
  });
});
