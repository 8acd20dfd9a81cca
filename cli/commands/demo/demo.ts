import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Option } from 'commander';
import * as z from 'zod';
import { busAddress } from '../../../shared/bus/address.ts';
import type { Client } from '../../../shared/client/client.ts';
import { withClient } from '../../../shared/client/with-client.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { clusterSpec } from '../../../shared/contract/cluster-file.ts';
import { version } from '../../../shared/contract/fields.ts';
import { newRollId } from '../../../shared/contract/operation.ts';
import { parseInput } from '../../../shared/contract/parse.ts';
import type { Report } from '../../../shared/contract/report.ts';
import { frontEndpoint } from '../../../shared/host/access.ts';
import { Layout } from '../../../shared/host/layout.ts';
import { readRecord } from '../../../shared/host/record.ts';
import { discard } from '../../../shared/host/removal.ts';
import { startInstallation } from '../../../shared/host/supervisor/start.ts';
import { stopInstallation } from '../../../shared/host/supervisor/stop.ts';
import { Load, standardMix } from '../../../shared/kube/load/load.ts';
import type { Counts } from '../../../shared/kube/load/tally.ts';
import { untilInterrupted } from '../../../shared/system/caller.ts';
import { loopback } from '../../../shared/system/ports.ts';
import { sleep, unlessAborted } from '../../../shared/system/time.ts';
import { loadHalt } from '../../services.ts';
import { describeReport, followRoll } from '../../terminal/follow.ts';
import { type JsonOption, print, progress, table } from '../../terminal/output.ts';
import { json, type Verb } from '../../terminal/verb.ts';
import { fetchKubernetes, fetchStore } from './programs.ts';
import type { DemoVersions } from './versions.ts';

const name = 'demo';
const loadMarginMs = 1000;

interface Choices extends DemoVersions, Pick<ClusterSpec, 'front'> {
  store: ClusterSpec['store']['kind'];
}

const flags = z.object({ from: version.optional(), to: version.optional(), front: clusterSpec.shape.front });

async function rollUnderLoad(
  client: Client,
  layout: Layout,
  { from, to, store: kind, front }: Choices,
  signal: AbortSignal,
): Promise<{ report: Report; load: Counts }> {
  const id = newRollId();
  progress(
    `Creating a Kubernetes ${from} control plane on ${kind === 'kine' ? 'kine and Postgres' : 'etcd'}`,
  );
  const spec: ClusterSpec = {
    name,
    distribution: 'kubernetes',
    version: from,
    store: { kind },
    ...(front && { front }),
    bindAddress: loopback,
  };
  await unlessAborted(
    client.ask('apply', { spec, id, dryRun: false, allowDowngrade: false, repair: false }, (note) =>
      progress(`  ${note}`),
    ),
    signal,
  );

  progress('Starting clients that write and watch, and never retry');
  const load = await Load.start(frontEndpoint(layout, readRecord(layout, name)), standardMix);
  try {
    await sleep(loadMarginMs, signal);
    progress(`Rolling to ${to}`);
    await client.request(name, { id, kind: 'cluster', version: to, reason: 'baton demo' });
    const report = await followRoll(client, name, id, { signal });
    await sleep(loadMarginMs, signal);
    return { report, load: await load.finish() };
  } finally {
    load.abandon();
  }
}

function describeLoad(load: Counts): string {
  const rows = [
    ['requests', load.requests],
    ['failures', load.failures],
    ['lost writes', load.lostWrites],
    ['missed events', `${load.missedEvents} of ${load.events}`],
    ['longest gap', `${load.longestGapMs} ms`],
    ...load.errors.map((error) => ['failure', error]),
  ];
  return `the load's own count\n${table(rows.map(([label, value]) => [`  ${label}`, value]))}`;
}

async function run(options: JsonOption & { from?: string; to?: string; front?: string }): Promise<void> {
  const { front, ...asked } = parseInput(flags, options, 'BadRequest');
  const signal = untilInterrupted();
  const versions = await fetchKubernetes(asked, signal);
  const store = await fetchStore(signal);
  const layout = new Layout(mkdtempSync(join(tmpdir(), 'baton-demo-')));
  try {
    progress('Starting NATS and the five services');
    await startInstallation(
      layout,
      { signal, onProgress: progress },
      {
        restart: false,
        env: { ...process.env, BATON_NATS_LOGIN: undefined },
      },
    );
    const { report, load } = await withClient(
      (client) => rollUnderLoad(client, layout, { ...versions, store, front }, signal),
      busAddress(layout, 'operator', {}),
    );
    print(options, { store, report, load }, () => `\n${describeReport(report)}\n\n${describeLoad(load)}\n`);
    if (report.outcome !== 'succeeded' || load.failures + load.lostWrites + load.missedEvents > 0)
      process.exitCode = 1;
  } finally {
    progress('Cleaning up');
    await stopInstallation(layout, await loadHalt());
    discard(layout.root);
  }
}

export const verb: Verb = {
  summary: 'roll a real control plane under load, in a temporary state directory',
  description:
    'Creates a real control plane in a temporary state directory, upgrades it while clients write and watch, and prints what they saw. It cleans up afterwards, and exits with 1 if a request failed.',
  flags: [
    new Option('--from <version>', 'The version to start with. By default it is of the minor before --to.'),
    new Option(
      '--to <version>',
      'The version to roll to. By default it is the newest that needs no long build.',
    ),
    new Option(
      '--front <kind>',
      'The kind of front: terminate or passthrough. By default it is that of a new cluster.',
    ),
    json,
  ],
  examples: ['', '--from v1.36.8 --to v1.37.3 --front passthrough'],
  run,
};
