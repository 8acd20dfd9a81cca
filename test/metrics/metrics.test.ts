// @module-tag real
// @module-tag offline
// @module-tag ci

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { serviceNames } from '../../shared/contract/subjects.ts';
import { signalProcess } from '../../shared/system/signals.ts';
import { Installation } from '../support/installation.ts';
import { checkout } from '../support/package.ts';
import { onPath } from '../support/programs.ts';
import { cannotRun } from '../support/skips.ts';

const deployed = (name) => join(checkout, 'deploy/prometheus', name);
const rules = parse(readFileSync(deployed('alerts.yaml'), 'utf8')).groups.flatMap(({ rules }) => rules);
const promtool = onPath('promtool');
const withPromtool = test.skipIf(cannotRun(!promtool && 'promtool is not on PATH'));
// The example's. These tests have a network of their own.
const port = 9470;

const get = (service, path) => fetch(`http://127.0.0.1:${port + serviceNames.indexOf(service)}${path}`);
const scrape = async (service) => (await get(service, '/metrics')).text();
async function seriesOf(service) {
  const lines = (await scrape(service)).split('\n').filter((line) => /^\w/.test(line));
  return Object.fromEntries(
    lines.map((line) => line.split(/ (?=\S+$)/)).map(([name, value]) => [name, Number(value)]),
  );
}

let baton;
let whilePaused;
const until = (holds) =>
  vi.waitUntil(async () => holds(await baton.status('prod')), { timeout: 60_000, interval: 100 });

beforeAll(async () => {
  baton = await Installation.start({ metrics: { port } });
  await baton.apply({ name: 'prod', backup: { every: '1h' } });
  await baton.client.roll('absent');
  const report = baton.client.roll('prod', { pause: true });
  await until(({ roll }) => roll?.phase === 'paused');
  whilePaused = { ...(await seriesOf('roll-scheduler')), ...(await seriesOf('front-agent')) };
  await baton.client.ask('abort', { cluster: 'prod' });
  await report;
  await until(({ backups }) => backups?.lastAt);
});
afterAll(() => baton?.destroy());

test('the scheduler counts rolls, phases and its queues', async () => {
  expect(whilePaused['baton_queue_depth{cluster="prod"}']).toBe(1);
  await expect.poll(() => scrape('roll-scheduler')).not.toContain('baton_queue_depth{');
  expect(await seriesOf('roll-scheduler')).toMatchObject({
    'baton_rolls_total{outcome="aborted"}': 1,
    'baton_rolls_total{outcome="refused"}': 1,
    'baton_rolls_total{outcome="failed"}': 0,
    'baton_roll_phase_seconds_count{phase="placing"}': 1,
    'baton_roll_phase_seconds_count{phase="paused"}': 1,
  });
});

test("the host's services say what its status says", async () => {
  const { certificates, backups, version } = await baton.status('prod');
  expect(whilePaused['baton_front_connections{cluster="prod",slot="b"}']).toBe(0);
  expect(await seriesOf('host-authority')).toMatchObject({
    [`baton_cluster_info{cluster="prod",version="${version}",slot="a"}`]: 1,
    'baton_cluster_condition{cluster="prod",condition="Ready"}': 1,
    'baton_cluster_condition{cluster="prod",condition="Drifted"}': 0,
    'baton_certificate_expiry_timestamp_seconds{cluster="prod",kind="leaf"}':
      Date.parse(certificates.expireAt) / 1000,
  });
  expect(await seriesOf('slot-placer')).toMatchObject({
    'baton_member_up{cluster="prod",member="kube-apiserver"}': 1,
    'baton_backup_timestamp_seconds{cluster="prod"}': Date.parse(backups.lastAt) / 1000,
    'baton_backup_interval_seconds{cluster="prod"}': 3600,
  });
  await expect
    .poll(() => seriesOf('slot-placer'))
    .toMatchObject({
      'baton_store_quota_bytes{cluster="prod"}': 2 ** 31,
      'baton_store_alarm{cluster="prod"}': 0,
    });
  expect((await seriesOf('tenant-watcher'))['baton_probe_success{cluster="prod"}']).toBe(1);
});

withPromtool.each(serviceNames)('promtool finds nothing wrong with the metrics of %s', async (service) => {
  const { all, exitCode } = await execa(promtool, ['check', 'metrics'], {
    input: await scrape(service),
    all: true,
    reject: false,
  });
  expect({ all, exitCode }).toEqual({ all: '', exitCode: 0 });
});

test('the alerts use only metrics that are served, and the manual lists all of those', async () => {
  const served = [
    ...(await Promise.all(serviceNames.map(scrape))).join('').matchAll(/^# TYPE (baton_\w+)/gm),
  ].map(([, name]) => name);
  expect(served).toEqual(expect.arrayContaining(rules.flatMap(({ expr }) => expr.match(/baton_\w+/g) ?? [])));
  const manual = readFileSync(join(checkout, 'docs/how-to/monitor.md'), 'utf8');
  expect(served.filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});

/** For each alert: a series, its values while all is well, and those that must raise it. A value is a minute. */
const day = 86_400;
const cases = {
  BatonClusterNotAnswering: ['baton_probe_success', '1x90', '0x90'],
  BatonRollFailed: ['baton_rolls_total{outcome="failed"}', '1x90', '0x80 1x9'],
  BatonRollUndone: ['baton_rolls_total{outcome="rolledBack"}', '1x90', '0x80 1x9'],
  BatonClusterNotReady: ['baton_cluster_condition{condition="Ready"}', '1x85 0x4', '0x90'],
  BatonClusterUnreadable: ['baton_cluster_unreadable', '0x90', '1x90'],
  BatonServiceDown: ['up{job="baton"}', '1x90', '0x90'],
  BatonServiceWithoutNats: ['baton_service_ready', '1x90', '0x90'],
  BatonQueueLong: ['baton_queue_depth', '2x90', '6x90'],
  BatonFrontFull: ['baton_front_refused_total', '3x90', '0+1x90'],
  BatonCertificateExpiring: [
    'baton_certificate_expiry_timestamp_seconds{kind="leaf"}',
    `${20 * day}x90`,
    `${10 * day}x90`,
  ],
  BatonAuthorityExpiring: [
    'baton_certificate_expiry_timestamp_seconds{kind="authority"}',
    `${200 * day}x90`,
    `${100 * day}x90`,
  ],
  BatonChannelHalted: ['baton_channel_halted', '0x90', '1x90'],
  BatonBackupOld: ['baton_backup_timestamp_seconds', '0+60x90', '0x90'],
  BatonBackupFailing: ['baton_backup_failing', '0x90', '1x90'],
  BatonStoreNearQuota: ['baton_store_used_bytes', '70x90', '90x90'],
  BatonStoreFull: ['baton_store_alarm', '0x90', '1x90'],
  BatonReplicaDown: ['baton_replica_state{state="serving"}', '_x87 1x3', '1x90'],
  BatonReplicaBehind: ['baton_replica_state{state="behind"}', '_x80 1x10', '1x90'],
  BatonQuorumWithoutSpare: ['baton_etcd_in_quorum', '3x90', '2x90'],
  BatonQuorumLost: ['baton_etcd_in_quorum', '1x90', '0x90'],
  BatonReplicaVersionsDiffer: ['baton_replica_info{version="new"}', '_x60 1x30', '1x90'],
};

withPromtool('promtool takes the config, and each alert fires when it should and not before', async () => {
  const trial = (alert, series, values, firing) => ({
    interval: '1m',
    input_series: [
      { series, values },
      { series: 'baton_backup_interval_seconds', values: '600x90' },
      { series: 'baton_store_quota_bytes', values: '100x90' },
      { series: 'baton_etcd_voters', values: '3x90' },
      { series: 'baton_replica_info{version="old"}', values: '1x90' },
    ],
    promql_expr_test: [
      {
        expr: `count(ALERTS{alertname="${alert}",alertstate="firing"}) or vector(0)`,
        eval_time: '90m',
        exp_samples: [{ labels: '{}', value: firing }],
      },
    ],
  });
  const tests = rules.flatMap(({ alert }) => {
    const [series, well, unwell] = cases[alert];
    return [trial(alert, series, well, 0), trial(alert, series, unwell, 1)];
  });
  const path = baton.layout.path('trials.json');
  writeFileSync(path, JSON.stringify({ rule_files: [deployed('alerts.yaml')], tests }));
  expect((await execa(promtool, ['check', 'config', deployed('prometheus.yaml')])).stdout).toContain(
    `${rules.length} rules found`,
  );
  expect((await execa(promtool, ['test', 'rules', path])).stdout).toContain('SUCCESS');
});

test('without NATS a service is healthy and not ready, and still sees a server die', async () => {
  const statuses = (path) =>
    Promise.all(serviceNames.map(async (service) => (await get(service, path)).status));
  expect(await statuses('/readyz')).toEqual([200, 200, 200, 200, 200]);
  await baton.kill('nats-server');
  await expect.poll(() => statuses('/readyz')).toEqual([503, 503, 503, 503, 503]);
  expect(await statuses('/healthz')).toEqual([200, 200, 200, 200, 200]);
  expect(await statuses('/metrics')).toEqual([200, 200, 200, 200, 200]);

  await baton.kill('slot-placer');
  signalProcess(baton.member('prod', 'kube-apiserver').instance, 'SIGKILL');
  await expect
    .poll(async () => (await seriesOf('tenant-watcher'))['baton_probe_success{cluster="prod"}'])
    .toBe(0);
  expect(
    (await seriesOf('host-authority'))['baton_cluster_condition{cluster="prod",condition="Ready"}'],
  ).toBe(0);
});
