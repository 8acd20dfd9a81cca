// @module-tag real

import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { newSigningRequest } from '../../shared/control-plane/pki/certificates.ts';
import { entryFile } from '../../shared/host/credential-files.ts';
import { Api } from '../../shared/kube/api.ts';
import { tempDir } from '../support/basics.ts';
import { addNode, eventually, smallStack, unnoticedBy, untouched } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';
import { startRecording } from '../support/leaks.ts';
import { issued, refusedRotation, statusFor, whoIs } from './support.ts';

const cluster = 'prod';
const spec = { name: cluster, stack: smallStack };
/** It has an operator's login, and none of the host's files. */
const laptop = new Installation();
let baton;

const stateOf = async ({ id }) =>
  (await laptop.json('credentials', cluster)).find((each) => each.id === id)?.state;

/** A connection with a watch open on it, and another that is idle. */
async function connectWith(credential) {
  const api = new Api(credential);
  onTestFinished(() => api.close());
  const watch = (await api.open('/api/v1/namespaces?watch=1', { timeoutMs: 0 })).resume();
  expect([watch.statusCode, (await api.fetch('/api')).status]).toEqual([200, 200]);
  const ended = new Promise((resolve) => watch.on('error', () => {}).on('close', resolve));
  return { watch, ended, ask: async () => (await api.fetch('/api')).status };
}

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s' } });
  await baton.apply(spec);
  Object.assign(laptop.env, await baton.json('env'));
});
afterAll(async () => {
  rmSync(laptop.layout.root, { recursive: true });
  await baton?.destroy();
});

it('a laptop gets an admin whose key never crosses NATS, and a revocation ends it on open connections', {
  tags: 'ci',
}, async () => {
  const recording = await startRecording(baton.layout);
  const [first, second] = [await issued(laptop, cluster), await issued(laptop, cluster)];
  await recording.stop();
  const traffic = recording.messages.map(([, text]) => text).join();
  expect(traffic).toContain('BEGIN CERTIFICATE REQUEST');
  expect(traffic).not.toContain('PRIVATE KEY');
  expect((await whoIs(first)).groups).toEqual(['baton:admins', 'system:authenticated']);
  expect(await statusFor(first)).toBe(200);

  const [revoked, kept] = [await connectWith(first), await connectWith(second)];
  expect(await laptop.json('revoke', cluster, first.id)).toMatchObject([{ id: first.id }]);
  expect([await revoked.ask(), await statusFor(first)]).toEqual([401, 401]);
  await revoked.ended;
  expect([await kept.ask(), kept.watch.destroyed]).toEqual([200, false]);
  expect([await stateOf(first), await stateOf(second)]).toEqual(['revoked', 'valid']);
});

it('--user, --group and --ttl limit a credential, and names stay as they were typed', async () => {
  const user = '#1 "Zoë", O=system:masters\\';
  const limited = await issued(
    laptop,
    cluster,
    '--user',
    user,
    '--group',
    'a+b',
    '--group',
    'dev',
    '--ttl',
    '90m',
  );
  expect(await whoIs(limited)).toMatchObject({
    username: user,
    groups: ['a+b', 'dev', 'system:authenticated'],
  });
  expect(await statusFor(limited)).toBe(403);
  const { issuedAt, expiresAt } = (await laptop.json('credentials', cluster)).at(-1);
  expect(Math.round((Date.parse(expiresAt) - Date.parse(issuedAt)) / 60_000)).toBe(90);
  expect((await whoIs(await issued(laptop, cluster, '--break-glass'))).groups).toContain('system:masters');
  expect(await laptop.json('revoke', cluster, '--user', user)).toMatchObject([{ id: limited.id }]);
});

it('an empty list of groups gives no admin', async () => {
  const { signingRequest } = await newSigningRequest();
  await expect(baton.client.ask('issue', { cluster, signingRequest, groups: [] })).rejects.toThrow('groups');
});

it('a credential whose entry is lost is revoked by its id', async () => {
  const lost = await issued(laptop, cluster);
  rmSync(baton.layout.pki(cluster, entryFile('credential', lost.id)));
  expect(await laptop.refusal('revoke', cluster, lost.id)).toContain('--unlisted');
  await laptop.json('revoke', cluster, lost.id, '--unlisted');
  expect(await statusFor(lost)).toBe(401);
});

it('--server may name a tunnel that the certificate lacks', async () => {
  const config = await laptop.json('kubeconfig', cluster, '--server', 'https://tunnel.example.test:7000');
  const { server, 'tls-server-name': servername } = config.clusters[0].cluster;
  expect(server).toBe('https://tunnel.example.test:7000');
  expect(await statusFor({ ...baton.endpoint(cluster), servername })).toBe(200);
});

it.each([
  [['kubeconfig', '--group', 'system:masters'], 'only --break-glass gives it'],
  [['kubeconfig', '--ttl', '9000h'], 'a duration from 1s to 8760h'],
  [['kubeconfig', '--user', ' alice'], 'without outer spaces'],
  [['kubeconfig', '--server', 'http://prod'], 'expected a URL such as https://'],
  [['revoke'], 'name either the ids'],
  [['revoke', 'alice'], '16 hexadecimal digits'],
  [['revoke', '0123456789abcdef'], 'has no unexpired credential 0123456789abcdef'],
  [['rotate', 'tls'], 'ca, service-account, encryption'],
  [['rotate', 'ca', '--finish'], 'has no open rotation of ca'],
  [['rotate', 'encryption'], 'it encrypts nothing'],
])('%j is refused before any change', async ([verb, ...rest], cause) => {
  const files = () => readdirSync(baton.layout.pki(cluster, ''));
  const before = files();
  expect(await untouched(baton, cluster, () => laptop.refusal(verb, cluster, ...rest))).toContain(cause);
  expect(files()).toEqual(before);
});

describe('a revoked credential stays refused', () => {
  let [revoked, other] = [];

  it('when it was issued and revoked without NATS, and the host has booted since', async () => {
    await baton.kill('nats-server', 'roll-scheduler', 'slot-placer');
    [revoked, other] = [await issued(baton, cluster), await issued(baton, cluster)];
    await baton.json('revoke', cluster, revoked.id, '--local');
    expect(await statusFor(revoked)).toBe(401);
    await baton.json('down');
    await baton.up();
    await eventually(async () => expect(await statusFor(other)).toBe(200));
    expect(await statusFor(revoked)).toBe(401);
  });

  it('since neither a pass-through front nor an eject is allowed', async () => {
    const remedy = 'baton rotate prod ca';
    expect(await baton.refusal('apply', '-f', baton.file({ ...spec, front: 'passthrough' }))).toContain(
      remedy,
    );
    expect(await baton.refusal('eject', cluster, '--out', join(tempDir(), 'out'))).toContain(remedy);
  });
});

it('a CA rotation fails no request, and after --finish the old credentials are refused, also after a restore', {
  tags: 'ci',
}, async () => {
  const [old, oldAdmin] = [await issued(laptop, cluster), baton.endpoint(cluster)];
  const backup = await baton.json('backup', cluster);
  const report = await unnoticedBy(old, () => laptop.json('rotate', cluster, 'ca'));
  expect(report.legs.map(({ rotation }) => rotation.stage)).toEqual(['accept', 'issue']);
  const fresh = await issued(laptop, cluster);
  expect([await statusFor(old), await statusFor(fresh), await stateOf(old)]).toEqual([200, 200, 'oldCa']);
  expect((await baton.run('status', cluster)).stdout).toContain('baton rotate prod ca --finish');
  // What is handed out now will be in use after --finish.
  const out = join(tempDir(), 'worker-2');
  await baton.json('node-config', cluster, 'worker-2', '--out', out, '--address', '198.51.100.9');
  for (const trust of [fresh.ca, readFileSync(join(out, 'client-ca.crt'), 'utf8')])
    expect(trust.match(/BEGIN CERTIFICATE/g)).toHaveLength(1);

  const removeNode = await addNode(baton, cluster, 'worker-1', 'v1.33.4');
  const connection = await connectWith(oldAdmin);
  await untouched(baton, cluster, async () => {
    expect(await refusedRotation(baton, cluster, 'service-account')).toContain('has an open rotation of ca');
    const objection = await refusedRotation(baton, cluster, 'ca', '--finish');
    for (const dependent of ['the nodes worker-1', old.id, 'the connected clients baton-admin'])
      expect(objection).toContain(dependent);
    expect(objection).not.toContain(fresh.id);
  });
  await removeNode();

  await unnoticedBy(fresh, () => laptop.json('rotate', cluster, 'ca', '--finish', '--force'));
  await connection.ended;
  expect(await connection.ask()).toBe(401);
  async function expectRetired() {
    const direct = {
      ...oldAdmin,
      port: baton.record(cluster).slots[baton.record(cluster).activeSlot].ports.server,
    };
    expect(await Promise.all([old, oldAdmin, direct].map((each) => statusFor(each)))).toEqual([
      401, 401, 401,
    ]);
    // A client that trusts only the old CA can still verify the server.
    expect(await statusFor({ ...fresh, ca: old.ca })).toBe(200);
    expect(existsSync(baton.layout.pki(cluster, 'client-ca.key'))).toBe(false);
    const path = '/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication';
    const { data } = await baton.kube(cluster, path);
    for (const key of ['client-ca-file', 'requestheader-client-ca-file'])
      expect(data[key].match(/BEGIN CERTIFICATE/g)).toHaveLength(1);
  }
  await expectRetired();
  expect(await baton.json('restore', cluster, '--yes')).toMatchObject({ restored: backup.path });
  await expectRetired();
  expect(await stateOf(old)).toBe('retired');
});

describe('with a cluster that began behind a pass-through front', () => {
  const name = 'other';
  const shelf = () => baton.layout.path('files', 'shelf');
  let [leaked, kept, backup] = [];

  async function purgeAndRestore(from) {
    await baton.json('delete', name, '--purge', '--yes');
    return baton.json('restore', name, '--from', from, '--yes');
  }

  it('a revocation is refused, naming rotate', async () => {
    await baton.apply({ ...spec, name, front: 'passthrough' });
    [leaked, kept] = [await issued(baton, name), await issued(baton, name)];
    backup = await baton.json('backup', name);
    expect(await baton.refusal('revoke', name, leaked.id)).toContain('baton rotate other ca');
    expect(await statusFor(leaked)).toBe(200);
  });

  it('neither a rollback nor a restore on a purged host brings a revoked credential back', async () => {
    await baton.apply({ ...spec, name, front: 'terminate' });
    await baton.json('revoke', name, leaked.id);
    expect(await baton.refusal('rollback', name)).toContain('baton rotate other ca');
    cpSync(backup.path, join(shelf(), backup.name), { recursive: true });
    await purgeAndRestore(join(shelf(), backup.name));
    expect([await statusFor(leaked), await statusFor(kept)]).toEqual([401, 200]);
  });

  it('a restore on a purged host takes the keys of a later backup, or makes new ones if there is none', async () => {
    await baton.json('rotate', name, 'ca');
    const fresh = await issued(baton, name);
    const own = (await baton.json('backups', name)).at(-1);
    const midway = baton.layout.path('files', 'midway', own.name);
    cpSync(own.path, midway, { recursive: true });
    await purgeAndRestore(midway);
    expect([await statusFor(kept), await statusFor(fresh)]).toEqual([200, 200]);

    await baton.json('rotate', name, 'ca', '--finish', '--force');
    await eventually(() => expect(baton.record(name).backups.keysChangedAt).toBeUndefined());
    const later = (await baton.json('backups', name)).at(-1);
    expect(later.cause).toBe('keys');
    const alone = baton.layout.path('files', 'alone', backup.name);
    cpSync(join(shelf(), backup.name), alone, { recursive: true });
    cpSync(later.path, join(shelf(), later.name), { recursive: true });

    expect((await purgeAndRestore(join(shelf(), backup.name))).warnings).toBeUndefined();
    expect([await statusFor(kept), await statusFor(fresh)]).toEqual([401, 200]);

    expect((await purgeAndRestore(alone)).warnings).toEqual([expect.stringContaining('has made a new one')]);
    expect([await statusFor(kept), await statusFor(await issued(baton, name))]).toEqual([401, 200]);
  });
});
