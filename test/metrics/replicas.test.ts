// The alerts, on the metrics that the hosts of one cluster would serve for an hour and a half.
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { replicaGauges } from '../../services/host-authority/replica-metrics.ts';
import { Scrape } from '../../shared/service/scrape.ts';
import { allServing, statusOn } from '../authority/lineups.ts';
import { tempDir, writeFile } from '../support/basics.ts';
import { checkout } from '../support/package.ts';
import { onPath } from '../support/programs.ts';
import { cannotRun } from '../support/skips.ts';

const promtool = onPath('promtool');
const withPromtool = test.skipIf(cannotRun(!promtool && 'promtool is not on PATH'));

async function seriesOf({ host, ready, replicas }) {
  const scrape = new Scrape({});
  replicaGauges(scrape)('prod', host, replicas);
  const lines = (await scrape.registry.metrics()).split('\n').filter((line) => /^\w/.test(line));
  const steady = [...lines, `baton_cluster_condition{cluster="prod",condition="Ready"} ${Number(ready)}`];
  return [
    ...steady.map((line) => line.split(' ')).map(([series, value]) => [series, `${value}x90`]),
    // Each host has taken a backup at first, and only b has gone on to take more.
    ['baton_backup_timestamp_seconds{cluster="prod"}', host === 'b' ? '0+60x90' : '0x90'],
    ['baton_backup_interval_seconds{cluster="prod"}', '600x90'],
  ].map(([series, values]) => ({ series: series.replace('{', `{instance="${host}",`), values }));
}

const all = (states, options) => Object.keys(states).map((host) => statusOn(host, states, options));

withPromtool.each([
  ['three healthy replicas', all(allServing), []],
  ['a joining replica', all({ ...allServing, d: 'joining' }), []],
  ['a former front after a move', all({ a: 'former', b: 'serving' }), []],
  ["two replicas on the user's Postgres", all({ a: 'serving', b: 'serving' }, { kind: 'kine' }), []],
  ['a dead host', all(allServing).slice(0, 2), ['BatonReplicaDown c', 'BatonQuorumWithoutSpare']],
  ['a replica that is behind', all({ ...allServing, c: 'behind' }), ['BatonReplicaBehind c']],
  [
    'a lone survivor',
    [statusOn('b', allServing, { leader: '' }, { drift: 'kube-apiserver is not ready' })],
    ['BatonQuorumLost', 'BatonClusterNotReady', ...['a', 'b', 'c'].map((host) => `BatonReplicaDown ${host}`)],
  ],
  [
    'an upgrade that has stopped halfway',
    [statusOn('a', allServing, { version: 'v1.34.3' }), ...all(allServing).slice(1)],
    ['BatonReplicaVersionsDiffer'],
  ],
])('the alerts for %s', async (_, statuses, alerts) => {
  const firing = alerts
    .map((alert) => alert.split(' '))
    .map(([name, host]) => ({ labels: `{alertname="${name}"${host ? `,host="${host}"` : ''}}`, value: 1 }));
  const trial = {
    interval: '1m',
    input_series: (await Promise.all(statuses.map(seriesOf))).flat(),
    promql_expr_test: [
      {
        expr: 'count by (alertname, host) (ALERTS{alertstate="firing"})',
        eval_time: '90m',
        exp_samples: firing,
      },
    ],
  };
  const rule_files = [join(checkout, 'deploy/prometheus/alerts.yaml')];
  const path = writeFile(join(tempDir(), 'trial.json'), JSON.stringify({ rule_files, tests: [trial] }));
  expect((await execa(promtool, ['test', 'rules', path], { all: true, reject: false })).all).toContain(
    'SUCCESS',
  );
});
