// @module-tag real
// @module-tag offline
// @module-tag upstream

// What is new in the supported minors, and touches a roll.

import { once } from 'node:events';
import { connect } from 'node:tls';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { serverPort } from '../../shared/host/record.ts';
import { toolSettings } from '../../shared/tools/index.ts';
import { writeFile } from '../support/basics.ts';
import { addNotes, notes, smallStack, startRoll, unnoticed } from '../support/cluster.ts';
import { keyNamed, storedObject, writeToEtcd } from '../support/etcd.ts';
import { example } from '../support/examples.ts';
import { startIssuer, statusWith, userFile } from '../support/identity.ts';
import { Installation } from '../support/installation.ts';
import { supportedVersions } from '../support/upstream.ts';
import { openWatch } from '../support/watches.ts';

const version = supportedVersions.at(-1);
const leases = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases';
let baton;

beforeAll(async () => {
  const [program, ...flags] = example('host-config').distributions['bare-apiserver'].command;
  const command = [
    program.replace('/opt', toolSettings().cacheDir),
    ...flags.filter((flag) => !flag.includes('{storeOverrides}')),
  ];
  const gate = { path: '/readyz' };
  const distributions = {
    bare: { command, gate },
    slow: { command: [...command, '--shutdown-delay-duration=5s'], gate },
  };
  baton = await Installation.start({ bounds: { watch: '0s' }, distributions });
});
afterAll(() => baton?.destroy());

async function create(name, spec) {
  await baton.apply({ name, version, stack: smallStack, ...spec });
  onTestFinished(() => baton.json('delete', name), 120_000);
  return name;
}

const handoverWarnings = ({ warnings = [] }) => warnings.filter((each) => each.startsWith('handover'));

it('watches that accept gzip are compressed as they are directly, and live through a roll', async () => {
  const cluster = await create('compressed');
  await addNotes(baton, cluster, 'before');
  const open = (port, query) =>
    openWatch(
      { ...baton.endpoint(cluster), port },
      `${notes}?watch=true&labelSelector=note${query}`,
      undefined,
      { 'accept-encoding': 'gzip' },
    );
  const watches = [];
  for (const [query, encoding] of [
    ['&sendInitialEvents=true&allowWatchBookmarks=true&resourceVersionMatch=NotOlderThan', 'gzip'],
    ['&allowWatchBookmarks=true', 'gzip'],
    ['', undefined],
  ]) {
    const record = baton.record(cluster);
    const [direct, fronted] = [await open(serverPort(record), query), await open(record.front.port, query)];
    expect([direct, fronted].map(({ headers }) => headers['content-encoding'])).toEqual([encoding, encoding]);
    direct.close();
    watches.push(fronted);
  }

  expect(await baton.roll(cluster)).toMatchObject({ outcome: 'succeeded', watchesMoved: 3, watchesEnded: 0 });
  await addNotes(baton, cluster, 'after');
  const changes = ['ADDED before', 'ADDED after'];
  for (const watch of watches)
    await expect.poll(() => watch.names().filter((name) => !name.startsWith('BOOKMARK'))).toEqual(changes);
  expect(watches.at(-1).names()).toEqual(changes);
});

it('the front offers only the curves that the server does', async () => {
  const cluster = await create('curves', { args: { apiserver: ['--tls-curve-preferences=23,4588'] } });
  const accepts = (port, ecdhCurve) => {
    const socket = connect({ ...baton.endpoint(cluster), port, ecdhCurve });
    onTestFinished(() => socket.destroy());
    return once(socket, 'secureConnect').then(
      () => true,
      () => false,
    );
  };
  for (const port of [serverPort(baton.record(cluster)), baton.record(cluster).front.port])
    expect([await accepts(port, 'P-256'), await accepts(port, 'X25519')]).toEqual([true, false]);
});

it('with the peer proxy on, neither slot takes the other for a peer, and the new one gets the identity lease back', async () => {
  const cluster = await create('peers');
  const ca = writeFile(baton.layout.path('files', 'peer-ca.crt'), baton.endpoint(cluster).ca);
  const holders = async () =>
    (await baton.kube(cluster, `${leases}?labelSelector=apiserver.kubernetes.io/identity`)).items.map(
      ({ spec }) => spec.holderIdentity,
    );
  await baton.apply({
    name: cluster,
    version,
    stack: smallStack,
    args: { apiserver: [`--peer-ca-file=${ca}`] },
  });
  await expect.poll(holders).toHaveLength(1);
  const before = await holders();
  expect(await unnoticed(baton, cluster, () => baton.roll(cluster))).toMatchObject({ outcome: 'succeeded' });
  await expect.poll(holders).toEqual([expect.not.stringContaining(before[0])]);
});

it('controllers move under coordinated leader election', async () => {
  const cluster = await create('elected', {
    stack: undefined,
    featureGates: { CoordinatedLeaderElection: true },
    args: { apiserver: ['--runtime-config=coordination.k8s.io/v1beta1=true'] },
  });
  const holder = async () =>
    (await baton.kube(cluster, `${leases}/kube-controller-manager`)).spec.holderIdentity;
  const before = await holder();
  const { outcome, error } = await unnoticed(baton, cluster, () => baton.roll(cluster));
  expect({ outcome, error }).toEqual({ outcome: 'succeeded' });
  expect([before, '', undefined]).not.toContain(await holder());
});

it('a server whose leases go through the relay can still delete them as it stops', async () => {
  const cluster = await create('bare', { distribution: 'custom', custom: 'bare' });
  const report = await unnoticed(baton, cluster, () => baton.roll(cluster));
  expect([report.outcome, handoverWarnings(report)]).toEqual(['succeeded', []]);
});

it('a server that keeps its port open past the hold is named in the report', async () => {
  const cluster = await create('slow', { distribution: 'custom', custom: 'slow' });
  expect(handoverWarnings(await baton.roll(cluster))).toEqual([
    expect.stringContaining('kept its port open'),
  ]);
});

it('the proof finds an object under a dropped key, and waits for an OIDC issuer', async () => {
  const issuer = await startIssuer(baton);
  onTestFinished(issuer.close);
  const [newKey, oldKey] = ['new', 'old'].map(keyNamed);
  const encryptWith = (...keys) =>
    userFile(baton, 'encryption.yaml', {
      apiVersion: 'apiserver.config.k8s.io/v1',
      kind: 'EncryptionConfiguration',
      resources: [{ resources: ['configmaps'], providers: [{ aescbc: { keys } }] }],
    });
  const apiserver = [
    `--oidc-issuer-url=${issuer.url}`,
    '--oidc-client-id=kubernetes',
    `--oidc-ca-file=${issuer.caFile}`,
  ];
  const cluster = await create('proven', {
    stack: undefined,
    encryption: { configFile: encryptWith(newKey, oldKey) },
    args: { apiserver },
  });
  await writeToEtcd(baton, cluster, [storedObject('ConfigMap', 'forgotten', oldKey)]);
  encryptWith(newKey);
  expect(await baton.roll(cluster)).toMatchObject({
    outcome: 'aborted',
    error: expect.stringMatching(
      /cannot read what the old one can: \/api\/v1\/configmaps.*removed an encryption key/,
    ),
  });

  encryptWith(newKey, oldKey);
  issuer.down = ['/keys'];
  const roll = startRoll(baton, cluster);
  await roll.reached('waiting for the new slot to accept the tokens');
  issuer.down = [];
  const report = await roll.report;
  expect(report.outcome).toBe('succeeded');
  expect(report).not.toHaveProperty('warnings');
  expect(await statusWith(baton, cluster, issuer.token())).toBe(200);
});
