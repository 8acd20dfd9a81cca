// @module-tag real

import { connect } from 'nats';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { busAddress } from '../../shared/bus/address.ts';
import { connectionOptions } from '../../shared/bus/options.ts';
import { standardMix } from '../../shared/kube/load/load.ts';
import {
  addDeadWebhook,
  addNode,
  addRunningPod,
  eventually,
  expectOnlySlot,
  smallStack,
  unnoticed,
  untouched,
} from '../support/cluster.ts';
import { Installation, oldestVersion, versions } from '../support/installation.ts';

const cluster = 'prod';
const beta = 'admissionregistration.k8s.io/v1beta1';
const spec = { name: cluster, version: oldestVersion, store: { kind: 'kine' } };
let baton;

beforeAll(async () => {
  baton = await Installation.start();
  await baton.apply(spec);
});
afterAll(() => baton?.destroy());

async function plan(name, ...flags) {
  const { stdout, exitCode } = await baton.run('plan', name, ...flags, '--json');
  const forecast = JSON.parse(stdout);
  expect(exitCode).toBe(forecast.allowed ? 0 : 1);
  return {
    ...forecast,
    checks: Object.fromEntries(forecast.checks.map(({ name, ...rest }) => [name, rest])),
  };
}

it('a plan shows the steps and every check, and changes nothing', async () => {
  onTestFinished(await addNode(baton, cluster, 'worker', oldestVersion));
  onTestFinished(await addRunningPod(baton, cluster, 'job', 'worker'));
  const record = baton.record(cluster);
  const { steps, checks, allowed } = await plan(cluster, '--to', versions.old);
  expect(allowed).toBe(true);
  expect(steps).toEqual([
    'back up the store',
    'start v1.33.4 in slot b, and prove it',
    expect.stringContaining('switch the front'),
  ]);
  expect(Object.keys(checks)).toEqual([
    'skew',
    'tested',
    'support',
    'undo',
    'kubelets',
    'endpoint',
    'pods',
    'kubeProxy',
    'deprecatedApis',
    'webhooks',
    'leases',
    'memory',
    'disk',
    'connections',
    'certificates',
    'window',
  ]);
  expect(checks.pods).toEqual({ level: 'notice', message: '1 are working, such as default/job' });
  expect(baton.record(cluster)).toEqual(record);
  expect(await baton.json('backups', cluster)).toEqual([]);
});

it('a client with no library can ask for a plan', async () => {
  const nats = await connect(connectionOptions(busAddress(baton.layout, 'operator', {})));
  onTestFinished(() => nats.close());
  const answer = await nats.request(
    `baton.api.plan.${cluster}`,
    JSON.stringify({ cluster, version: versions.new }),
    { timeout: 60_000 },
  );
  expect(answer.json()).toMatchObject({ status: 'done', output: { allowed: false } });
});

describe('a fail-closed webhook for ServiceCIDRs', () => {
  beforeAll(() => addDeadWebhook(baton, cluster, 'networking.k8s.io', 'servicecidrs'));

  it('is named by the plan, and stops the roll before anything starts', async () => {
    expect(await plan(cluster, '--to', versions.old)).toMatchObject({
      allowed: false,
      checks: {
        webhooks: {
          level: 'advisory',
          message: expect.stringContaining('guard-servicecidrs/deny.example.test (servicecidrs)'),
        },
      },
    });
    expect(await baton.roll(cluster, { version: versions.old })).toMatchObject({
      outcome: 'refused',
      errorCode: 'CheckFailed',
      error: expect.stringContaining('--force'),
    });
    expect(baton.record(cluster).slots.b).toBeUndefined();
  });

  it('fails the gate of a forced roll, which names the check, and the old slot serves on', async () => {
    expect(
      await untouched(baton, cluster, () => baton.roll(cluster, { version: versions.old, force: true })),
    ).toMatchObject({
      outcome: 'aborted',
      error: expect.stringContaining('start-kubernetes-service-cidr-controller'),
      forced: [{ name: 'webhooks' }],
    });
  });
});

it('an API in use that the target removes is named', async () => {
  await baton.apply({
    name: 'dated',
    version: oldestVersion,
    stack: smallStack,
    args: { apiserver: [`--runtime-config=${beta}=true`] },
  });
  onTestFinished(() => baton.json('delete', 'dated', '--purge', '--yes'));
  await baton.kube('dated', `/apis/${beta}/validatingadmissionpolicies`);
  expect((await plan('dated', '--to', versions.old)).checks.deprecatedApis.level).toBe('ok');
  expect((await plan('dated', '--to', versions.new, '--across-minors')).checks.deprecatedApis).toEqual({
    level: 'advisory',
    message: `clients use ${beta} validatingadmissionpolicies, which 1.34 removes`,
  });
});

it('a kube-proxy that an upgrade would leave behind is named', async () => {
  const pods = '/api/v1/namespaces/kube-system/pods';
  const body = {
    metadata: { name: 'kube-proxy-x', labels: { 'k8s-app': 'kube-proxy' } },
    spec: { containers: [{ name: 'kube-proxy', image: 'localhost:5000/kube-proxy:v1.29.4' }] },
  };
  await eventually(() => baton.kube(cluster, pods, { method: 'POST', body }));
  onTestFinished(() => baton.kube(cluster, `${pods}/kube-proxy-x`, { method: 'DELETE' }));
  expect((await plan(cluster)).checks.kubeProxy.message).toBe('every kube-proxy fits the target');
  expect((await plan(cluster, '--to', versions.old)).checks.kubeProxy).toEqual({
    level: 'advisory',
    message: 'the kube-proxy of pod kube-proxy-x (v1.29.4) is more than 3 minors behind v1.33.4',
  });
});

it('a roll across minors stops where a kubelet would be left behind', async () => {
  await baton.apply({ name: 'held', version: oldestVersion, stack: smallStack });
  onTestFinished(() => baton.json('delete', 'held', '--purge', '--yes'));
  await addNode(baton, 'held', 'veteran', 'v1.30.2');
  expect((await plan('held', '--to', versions.new, '--across-minors')).checks.kubelets.message).toContain(
    'the roll will stop on its way',
  );
  expect(await baton.roll('held', { version: versions.new, acrossMinors: true, watch: '0s' })).toMatchObject({
    outcome: 'aborted',
    errorCode: 'VersionSkew',
    toVersion: versions.old,
    error: expect.stringMatching(/reached v1.33.4.*node veteran/),
  });
  await expectOnlySlot(baton, 'held', 'b');
});

it('two minors are crossed only when asked, each after a backup, and no client notices', {
  tags: 'ci',
}, async () => {
  expect(await baton.roll(cluster, { version: versions.new })).toMatchObject({
    outcome: 'refused',
    errorCode: 'VersionSkew',
  });
  const report = await unnoticed(
    baton,
    cluster,
    () => baton.json('roll', cluster, '--to', versions.new, '--across-minors'),
    standardMix,
  );
  expect(report).toMatchObject({
    outcome: 'succeeded',
    fromVersion: oldestVersion,
    toVersion: versions.new,
    legs: [
      { outcome: 'succeeded', toVersion: versions.old },
      { outcome: 'succeeded', toVersion: versions.new },
    ],
  });
  expect((await baton.json('backups', cluster)).slice(-2)).toMatchObject([
    { version: oldestVersion, path: report.legs[0].backup },
    { version: versions.old, path: report.legs[1].backup },
  ]);
  await expectOnlySlot(baton, cluster, 'a');
});
