// @module-tag real
// @module-tag offline
// @module-tag slow-build

import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { connect } from 'node:tls';
import { KubeConfig } from '@kubernetes/client-node';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { parseTicket } from '../../shared/control-plane/addons/links/ticket.ts';
import { Api, using } from '../../shared/kube/api.ts';
import { standardMix } from '../../shared/kube/load/load.ts';
import { isAlive } from '../../shared/system/procfs.ts';
import { awaitExit } from '../../shared/system/signals.ts';
import { writeCloudProvider } from '../support/cloud-provider.ts';
import { addNode, eventually, startRoll, unnoticed } from '../support/cluster.ts';
import { eject } from '../support/eject.ts';
import { example, exampleFile } from '../support/examples.ts';
import { Installation, versions } from '../support/installation.ts';
import { connectTo } from '../support/link-client.ts';
import { programsOf, standIns, whenRun } from '../support/programs.ts';
import { askVault } from '../support/vault.ts';

const cluster = 'full';
const secrets = '/apis/external-secrets.io/v1/namespaces/default/externalsecrets';
let baton;

beforeAll(async () => {
  baton = new Installation();
  // OpenBao cannot be had here, so this is Vault.
  baton.env.BATON_TOOLS_SOURCE = 'packages';
  const command = [writeCloudProvider(baton.layout.path('cloud'))];
  baton.configure({ cloudProviders: { example: { command } }, programDirs: [baton.layout.path('programs')] });
  await baton.up();
  await baton.json('apply', '-f', exampleFile(baton, 'full-stack'));
});
afterAll(() => baton?.destroy());

const slotless = () => baton.record(cluster).members.filter(({ slot }) => !slot);
const linkOf = async (name) => (await baton.status(cluster)).links.find((link) => link.name === name);
const isReady = () => expect.poll(async () => (await baton.status(cluster)).message).toMatch(/is serving/);
const version = (port) =>
  using(new Api({ ...baton.endpoint(cluster), port }), (api) => api.json('/version', { timeoutMs: 60_000 }));

const vault = (...args) => askVault(baton, cluster, ...args);

async function expectSecretToArrive(name) {
  await vault(`secret/data/${name}`, { method: 'POST', body: { data: { value: `of ${name}` } } });
  const spec = {
    secretStoreRef: { kind: 'ClusterSecretStore', name: 'openbao' },
    data: [{ secretKey: 'value', remoteRef: { key: name, property: 'value' } }],
  };
  await baton.kube(cluster, secrets, {
    method: 'POST',
    body: { apiVersion: 'external-secrets.io/v1', kind: 'ExternalSecret', metadata: { name }, spec },
  });
  const { data } = await eventually(() => baton.kube(cluster, `/api/v1/namespaces/default/secrets/${name}`));
  expect(atob(data.value)).toBe(`of ${name}`);
}

function asUserOf(member, path) {
  const config = new KubeConfig();
  config.loadFromFile(baton.layout.slot(cluster, undefined, member, 'kubeconfig'));
  const { certData, keyData } = config.getCurrentUser();
  return using(
    new Api({ ...baton.endpoint(cluster), identity: atob(certData) + atob(keyData) }),
    async (api) => (await api.fetch(path)).status,
  );
}

describe('the full stack', () => {
  it('starts its members in order, and is Ready', async () => {
    const { ready, members } = await baton.json('status', cluster);
    expect(ready).toBe(true);
    expect(members.map(({ name }) => name)).toEqual([
      ...['postgres', 'openbao', 'kine', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'],
      ...['cloud-controller-manager', 'external-secrets-webhook', 'external-secrets', 'dumbpipe', 'dumbpipe'],
    ]);
  });

  it('has a vault that speaks no TLS below 1.2, and whose keys only its owner can read', async () => {
    expect(statSync(baton.layout.pki(cluster, 'vault-keys.json')).mode & 0o777).toBe(0o600);
    const old = {
      maxVersion: 'TLSv1.1',
      minVersion: 'TLSv1',
      ciphers: 'DEFAULT@SECLEVEL=0',
      rejectUnauthorized: false,
    };
    const socket = connect({ host: '127.0.0.1', port: baton.record(cluster).shared.ports.vault, ...old });
    const outcome = await new Promise((resolve) =>
      socket.once('error', resolve).once('secureConnect', resolve),
    );
    expect(outcome?.code).toBe('ERR_SSL_TLSV1_ALERT_PROTOCOL_VERSION');
  });

  it('turns a secret in the vault into a Secret', () => expectSecretToArrive('before'));

  it('has a webhook that refuses an ExternalSecret which asks for nothing', async () => {
    const body = {
      apiVersion: 'external-secrets.io/v1',
      kind: 'ExternalSecret',
      metadata: { name: 'empty' },
      spec: {},
    };
    await expect(baton.kube(cluster, secrets, { method: 'POST', body })).rejects.toThrow(
      /admission webhook .* denied/,
    );
  });

  it("gives the cloud controller manager its own kubeconfig, the cluster's name and a file of nodes", async () => {
    const [{ lines }] = await baton.json('logs', cluster, '--member', 'cloud-controller-manager');
    const [, name, kubeconfig, nodesFile] = lines[0].split(' ');
    expect([name, kubeconfig]).toEqual([
      cluster,
      baton.layout.slot(cluster, undefined, 'cloud-controller-manager', 'kubeconfig'),
    ]);
    expect(await asUserOf('cloud-controller-manager', '/api/v1/nodes')).toBe(200);
    expect(await asUserOf('cloud-controller-manager', '/api/v1/secrets')).toBe(403);
    expect(await asUserOf('external-secrets', '/api/v1/nodes')).toBe(403);
    const remove = await addNode(baton, cluster, 'worker', versions.old);
    await expect.poll(() => JSON.parse(readFileSync(nodesFile, 'utf8'))).toMatchObject([{ name: 'worker' }]);
    await remove();
  });

  it('rolls to the next minor under load, and members without slots keep their pids', async () => {
    const before = slotless();
    const report = await unnoticed(
      baton,
      cluster,
      () => baton.roll(cluster, { version: versions.new }),
      standardMix,
    );
    expect(report).toMatchObject({ outcome: 'succeeded', toVersion: versions.new });
    expect(before).toHaveLength(7);
    expect(slotless()).toEqual(before);
    expect(before.every(({ instance }) => isAlive(instance))).toBe(true);

    expect(readdirSync(report.backup).sort()).toEqual([
      'identity.json',
      'kine.pgdump',
      'manifest.json',
      'vault.pgdump',
    ]);
    const restore = join(dirname(baton.record(cluster).shared.programs.pg_dump.path), 'pg_restore');
    expect(
      execFileSync(restore, ['--file=-', join(report.backup, 'vault.pgdump')], { encoding: 'utf8' }),
    ).toMatch(/\/core\/\tkeyring\t/);
    await expectSecretToArrive('after');
  });

  it('unseals a vault that has died, with its data', async () => {
    await awaitExit(baton.member(cluster, 'openbao').instance, 0);
    expect((await eventually(() => vault('secret/data/before'))).data.data).toEqual({ value: 'of before' });
  });
});

describe('a link', () => {
  it('leads to the vault', async () => {
    const port = await connectTo((await linkOf('openbao')).ticket);
    expect(await vault('sys/health', {}, port)).toMatchObject({ sealed: false });
  });

  it('is rolled, and clients with the earlier ticket still reach the apiserver', async () => {
    const { ticket } = await linkOf('apiserver');
    const connected = await connectTo(ticket);
    expect((await version(connected)).major).toBe('1');
    const [old, server] = [
      baton.member(cluster, 'link-apiserver-a'),
      baton.member(cluster, 'kube-apiserver'),
    ];

    const report = await baton.json('roll', cluster, '--service', 'apiserver');
    expect(report).toMatchObject({
      kind: 'link',
      outcome: 'succeeded',
      from: 'a',
      to: 'b',
      ticketBefore: ticket,
    });
    expect(report.newListener).not.toBe(report.oldListener);
    expect(parseTicket(report.ticket).header).toEqual(parseTicket(ticket).header);
    expect([isAlive(old.instance), isAlive(server.instance)]).toEqual([false, true]);
    expect(await linkOf('apiserver')).toEqual({ name: 'apiserver', activeSlot: 'b', ticket: report.ticket });

    expect((await version(await connectTo(ticket))).major).toBe('1');
    expect((await version(connected)).major).toBe('1');
  });

  it('keeps its old listener if the new one does not start', async () => {
    const dir = baton.layout.path('programs', 'broken');
    onTestFinished(
      standIns(dir, await programsOf('dumbpipe'), { dumbpipe: whenRun('echo "no such luck" >&2; exit 3') }),
    );
    const before = slotless();
    const report = await baton.roll(cluster, {
      kind: 'link',
      service: 'openbao',
      dumbpipe: join(dir, 'dumbpipe'),
    });
    expect(report).toMatchObject({
      outcome: 'aborted',
      errorCode: 'MemberExited',
      error: expect.stringContaining('no such luck'),
    });
    expect(slotless()).toEqual(before);
  });

  it('ends with one listener if slot-placer dies in its roll', async () => {
    const roll = startRoll(baton, cluster, { kind: 'link', service: 'openbao' });
    await expect.poll(() => baton.member(cluster, 'link-openbao-b')).toBeDefined();
    await baton.kill('slot-placer');
    await baton.json('up', '--detach', '--no-restart');
    expect(await roll.report).toMatchObject({ outcome: 'succeeded', to: 'b' });
    expect(slotless().flatMap(({ link }) => (link?.name === 'openbao' ? link.slot : []))).toEqual(['b']);
  });

  it.each([
    [{ service: 'ssh' }, 'UnknownLink', 'there is no link "ssh": cluster full has apiserver and openbao'],
    [{}, 'UnknownLink', 'service must name a link'],
    [{ service: 'apiserver', dumbpipe: '/bin/sh' }, 'NotAllowed', '/bin/sh is outside'],
    [
      { service: 'apiserver', version: versions.new },
      'BadRequest',
      'version is for a roll of kind "cluster"',
    ],
  ])('is refused for %j', async (fields, errorCode, words) => {
    expect(await baton.roll(cluster, { kind: 'link', ...fields })).toMatchObject({
      outcome: 'refused',
      errorCode,
      error: expect.stringContaining(words),
    });
  });

  it("does not roll during its cluster's roll", async () => {
    const [first, second] = await Promise.all([
      baton.roll(cluster),
      baton.roll(cluster, { kind: 'link', service: 'apiserver' }),
    ]);
    expect([first.outcome, second.outcome]).toEqual(['succeeded', 'succeeded']);
    expect(second.startedAt >= first.doneAt).toBe(true);
  });
});

describe('afterwards', () => {
  it('a CA rotation restarts the add-ons, and no write of an ExternalSecret fails', async () => {
    const webhook = () => baton.member(cluster, 'external-secrets-webhook')?.instance?.pid;
    const write = (spec) =>
      baton.kube(cluster, `${secrets}?dryRun=All`, {
        method: 'POST',
        body: {
          apiVersion: 'external-secrets.io/v1',
          kind: 'ExternalSecret',
          metadata: { name: 'dry' },
          spec,
        },
      });
    const before = webhook();
    let isOver = false;
    const rotated = baton
      .json('rotate', cluster, 'ca', '--now')
      .then(isReady)
      .finally(() => (isOver = true));
    while (!isOver) await write({ data: [{ secretKey: 'value', remoteRef: { key: 'before' } }] });
    await rotated;
    expect(webhook()).not.toBe(before);
    await eventually(() => expect(write({})).rejects.toThrow('admission webhook'));
    await baton.json('rotate', cluster, 'ca', '--now', '--finish', '--force');
    await expectSecretToArrive('rotated');
  });

  it('no key or token is in NATS, a log, a record or a command line', () => {
    const read = (file) => readFileSync(baton.layout.pki(cluster, file), 'utf8');
    const { unsealKey, rootToken } = JSON.parse(read('vault-keys.json'));
    const planted = [unsealKey, rootToken, read('link-apiserver.key'), read('postgres.password')];
    const files = readdirSync(baton.layout.root, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => join(parentPath, name))
      .filter((path) => /\/(nats|logs|records)\//.test(path));
    const commandLines = baton.record(cluster).members.map(({ instance }) => `/proc/${instance.pid}/cmdline`);
    expect(files.length).toBeGreaterThan(20);
    expect(
      [...files, ...commandLines].filter((path) =>
        planted.some((secret) => readFileSync(path, 'latin1').includes(secret)),
      ),
    ).toEqual([]);
  });

  it('the stack comes back from baton down, with its secrets and its tickets', async () => {
    const { ticket } = await linkOf('apiserver');
    const members = baton.record(cluster).members;
    await baton.json('down');
    expect(members.filter(({ instance }) => isAlive(instance))).toEqual([]);
    await baton.up();
    await isReady();
    expect(
      baton
        .record(cluster)
        .members.slice(0, 3)
        .map(({ name }) => name),
    ).toEqual(['postgres', 'openbao', 'kine']);
    await expectSecretToArrive('rebooted');
    expect((await version(await connectTo(ticket))).major).toBe('1');
  });

  it('baton apply takes members out of the stack, and puts them back', async () => {
    const spec = { ...example('full-stack'), version: versions.new, bindAddress: undefined };
    const before = slotless();
    await baton.apply({ ...spec, stack: undefined, links: undefined });
    expect(before.filter(({ instance }) => isAlive(instance)).map(({ name }) => name)).toEqual(['postgres']);
    expect(
      (await baton.kube(cluster, '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations'))
        .items,
    ).toEqual([]);
    await baton.kube(cluster, '/apis/external-secrets.io/v1/clustersecretstores/openbao', {
      method: 'DELETE',
    });
    // The vault comes last, and must be connected to an External Secrets that already runs.
    await baton.apply({ ...spec, stack: spec.stack.filter((part) => part !== 'vault'), links: undefined });
    await baton.apply(spec);
    await expectSecretToArrive('again');
    const { stdout } = await baton.run(
      'apply',
      '--json',
      '-f',
      baton.file({ ...spec, cloudProvider: 'nosuch' }),
    );
    expect(JSON.parse(stdout).report).toMatchObject({
      outcome: 'refused',
      error: expect.stringContaining('(it has: example)'),
    });
  });

  it('the ejected stack runs with no Baton', async () => {
    const { ticket } = await linkOf('apiserver');
    const [endpoint, env] = [baton.endpoint(cluster), await baton.json('vault-env', cluster)];
    const ejected = await eject(baton, cluster);
    const kube = (path, options) => using(new Api(endpoint), (api) => api.json(path, options));
    const ca = readFileSync(join(ejected, 'pki', 'vault-ca.crt'), 'utf8');
    await using(new Api({ host: '127.0.0.1', port: Number(new URL(env.VAULT_ADDR).port), ca }), (api) =>
      api.json('/v1/secret/data/again', {
        method: 'POST',
        body: { data: { value: 'ejected' } },
        headers: { 'x-vault-token': env.VAULT_TOKEN },
      }),
    );
    await eventually(() => kube('/api/v1/namespaces/default/secrets/again', { method: 'DELETE' }));
    await expect
      .poll(async () => atob((await kube('/api/v1/namespaces/default/secrets/again')).data.value))
      .toBe('ejected');
    const port = await connectTo(ticket);
    expect(
      (await using(new Api({ ...endpoint, port }), (api) => api.json('/version', { timeoutMs: 60_000 })))
        .gitVersion,
    ).toBe(versions.new);
  });
});
