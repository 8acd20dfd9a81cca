// @module-tag real
// @module-tag offline

import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { Api, using } from '../../shared/kube/api.ts';
import { listIfPresent } from '../../shared/system/files.ts';
import { isAlive } from '../../shared/system/procfs.ts';
import { awaitExit } from '../../shared/system/signals.ts';
import { writeCloudProvider } from '../support/cloud-provider.ts';
import { unnoticed, untouched } from '../support/cluster.ts';
import { example } from '../support/examples.ts';
import { Installation } from '../support/installation.ts';

const cluster = 'prod';
const secrets = '/api/v1/namespaces/default/secrets';
let baton;
let spec = { ...example('kubernetes'), store: { kind: 'etcd' } };

beforeAll(async () => {
  baton = new Installation();
  const command = [writeCloudProvider(baton.layout.path('cloud')), '--never-ready'];
  baton.configure({ cloudProviders: { example: { command } }, bounds: { gate: '20s' } });
  mkdirSync(baton.layout.path('files'));
  await baton.up();
  await baton.apply(spec);
});
afterAll(() => baton?.destroy());

function file(name, content) {
  writeFileSync(baton.layout.path('files', name), stringify(content));
  return baton.layout.path('files', name);
}

async function change(fields) {
  spec = { ...spec, ...fields };
  return unnoticed(baton, cluster, () => baton.apply(spec));
}

async function failedChange(fields) {
  const serving = await baton.json('get', cluster);
  const { exitCode, stdout } = await untouched(baton, cluster, () =>
    baton.run('apply', '--json', '-f', baton.file({ ...spec, ...fields })),
  );
  expect(exitCode).toBe(1);
  expect(await baton.json('get', cluster)).toEqual(serving);
  return JSON.parse(stdout).report;
}

function stored(secret) {
  const { programs, ports } = baton.record(cluster).shared;
  const identity = baton.layout.pki(cluster, 'store.pem');
  const tls = [
    `--cacert=${baton.layout.pki(cluster, 'store-ca.crt')}`,
    `--cert=${identity}`,
    `--key=${identity}`,
  ];
  return execFileSync(
    programs.etcdctl.path,
    [`--endpoints=https://127.0.0.1:${ports.etcd}`, ...tls, 'get', `/registry/secrets/default/${secret}`],
    { encoding: 'latin1' },
  );
}

const addSecret = (name) =>
  baton.kube(cluster, secrets, {
    method: 'POST',
    body: { metadata: { name }, stringData: { value: 'plain words' } },
  });
const encryption = (...providers) => ({
  configFile: file('encryption.yaml', {
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'EncryptionConfiguration',
    resources: [{ resources: ['secrets'], providers }],
  }),
});
const aescbc = { aescbc: { keys: [{ name: 'one', secret: btoa('k'.repeat(32)) }] } };

describe('baton apply rolls to', () => {
  it('other flags, feature gates, SANs and an audit policy', { tags: 'ci' }, async () => {
    const policyFile = file('audit.yaml', {
      apiVersion: 'audit.k8s.io/v1',
      kind: 'Policy',
      rules: [{ level: 'Metadata', verbs: ['create'], resources: [{ group: '', resources: ['secrets'] }] }],
    });
    const { report } = await change({
      args: { apiserver: ['--event-ttl=2h'] },
      featureGates: { ImageVolume: true },
      sans: ['api.example.com', '2001:db8::1'],
      audit: { policyFile },
    });
    expect(report.outcome).toBe('succeeded');
    expect(baton.member(cluster, 'kube-apiserver').args).toContain('--event-ttl=2h');
    expect(baton.member(cluster, 'kube-scheduler').args).toContain('--feature-gates=ImageVolume=true');
    const { body } = await using(
      new Api({ ...baton.endpoint(cluster), servername: 'api.example.com' }),
      (api) => api.fetch('/metrics'),
    );
    expect(body).toMatch(/^kubernetes_feature_enabled\{name="ImageVolume".*\} 1$/m);
    await addSecret('audited');
    await expect
      .poll(() => readFileSync(baton.layout.cluster(cluster, 'audit', 'prod-b.log'), 'utf8'))
      .toContain('"name":"audited"');
  });

  it('encryption at rest, in two rolls, so that each slot can read what the other writes', async () => {
    const { report } = await change({ encryption: encryption(aescbc, { identity: {} }) });
    const [first, second] = (await baton.json('reports', cluster)).slice(-2);
    expect([first.outcome, first.followedBy, second.id]).toEqual(['succeeded', report.id, report.id]);
    await addSecret('hidden');
    expect(stored('hidden')).toContain('k8s:enc:aescbc:v1:one');
    expect(stored('hidden')).not.toContain('plain words');
    expect(stored('audited')).toContain('plain words');
    expect((await baton.kube(cluster, secrets)).items).toHaveLength(2);
  });
});

describe('a change that cannot work leaves the spec that serves', () => {
  it.each([
    ['a flag', { args: { scheduler: ['--no-such-flag'] } }, 'unknown flag: --no-such-flag'],
    ['a feature gate', { featureGates: { NoSuchGate: true } }, 'NoSuchGate'],
  ])("%s aborts with the program's own words", async (_, fields, words) => {
    expect(await failedChange(fields)).toMatchObject({
      outcome: 'aborted',
      errorCode: 'MemberExited',
      error: expect.stringContaining(words),
    });
  });

  it('so does an audit policy', async () => {
    const policyFile = file('bad.yaml', {
      apiVersion: 'audit.k8s.io/v1',
      kind: 'Policy',
      rules: [{ level: 'Loud' }],
    });
    expect(await failedChange({ audit: { policyFile } })).toMatchObject({
      outcome: 'aborted',
      error: expect.stringContaining('Loud'),
    });
  });

  it('a file outside the allowed directories is refused', async () => {
    expect(await failedChange({ audit: { policyFile: '/etc/passwd' } })).toMatchObject({
      outcome: 'refused',
      errorCode: 'NotAllowed',
    });
  });

  it('dropping a key that is in use is refused', async () => {
    expect(await failedChange({ encryption: undefined })).toMatchObject({
      outcome: 'refused',
      error: expect.stringContaining('secrets are written with the aescbc key "one"'),
    });
  });

  it('a member that never gets ready fails its gate with its last observation, and is stopped', async () => {
    let started;
    const watching = setInterval(() => {
      started ??= baton.member(cluster, 'cloud-controller-manager');
    }, 100);
    const report = await failedChange({
      stack: ['store', 'front', 'server', 'cloudControllerManager'],
    }).finally(() => clearInterval(watching));
    expect(report).toMatchObject({ outcome: 'aborted', errorCode: 'GateFailed' });
    expect(report.error).toMatch(
      /cloud-controller-manager was not ready within 20s: .*waiting for the cloud/,
    );
    expect(isAlive(started.instance)).toBe(false);
  });

  it("a server that dies starts again, whatever has become of the user's files", async () => {
    for (const name of listIfPresent(baton.layout.path('files'))) file(name, 'spoilt');
    await awaitExit(baton.member(cluster, 'kube-apiserver').instance, 0);
    await expect
      .poll(async () => (await baton.kube(cluster, `${secrets}/hidden`)).data.value)
      .toBe(btoa('plain words'));
  });
});
