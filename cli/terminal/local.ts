import type { Recreated } from '../../shared/contract/backup.ts';
import type { Recreation } from '../../shared/contract/host.ts';
import { newRollId, type Operation, rekeyingAfter } from '../../shared/contract/operation.ts';
import { type Report, recreatedIn, requireSuccess } from '../../shared/contract/report.ts';
import { digestOfOperation } from '../../shared/contract/request-identity.ts';
import { type HostConfig, readHostConfig } from '../../shared/host/config.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { findRecord, isReplicated } from '../../shared/host/record.ts';
import { exclusively } from '../../shared/host/supervisor/lock.ts';
import { ownLayout } from '../../shared/host/supervisor/owner.ts';
import { startProcesses } from '../../shared/host/supervisor/start.ts';
import { loadLocalDriver } from '../services.ts';
import { describeEvent } from './follow.ts';
import { localRecord, requireSoleHost } from './local-record.ts';
import { progress } from './output.ts';

const needed = ['slot-placer', 'front-agent', 'tenant-watcher'];

export interface Here {
  layout: Layout;
  config: HostConfig;
}

/** Starts those of the host's services that are not running. If a cluster is named, it first checks that the host has that cluster. */
export async function openHere(cluster?: string): Promise<Here> {
  const layout = await ownLayout();
  if (cluster) localRecord(layout, cluster);
  const config = readHostConfig(layout);
  await exclusively(layout, () =>
    startProcesses(
      layout,
      { signal: new AbortController().signal, onProgress: progress },
      process.env,
      needed,
    ),
  );
  return { layout, config };
}

/** For a change of keys or credentials, which must reach every host that has a front of the cluster. */
export async function openSoleHost(cluster: string, what: string): Promise<Here> {
  requireSoleHost(localRecord(await ownLayout(), cluster), what);
  return openHere(cluster);
}

/** Runs one operation without NATS, and shows its progress. */
export async function driveHere(
  here: Here,
  cluster: string,
  operation: Operation,
  digest = digestOfOperation(operation),
): Promise<Report> {
  const record = findRecord(here.layout, cluster);
  if (record && isReplicated(record) && operation.kind !== 'rebuild')
    progress(
      `warning: --local changes only this host's replica of ${cluster}. When NATS is back, \`baton roll ${cluster}\` brings the others to the same state`,
    );
  const { runLocally } = await loadLocalDriver();
  const report = await runLocally(here, { cluster, operation, digest }, (event) =>
    progress(describeEvent(event)),
  );
  if (report.followedBy && (operation.kind === 'restore' || operation.kind === 'recreate')) {
    const { error } = await driveHere(here, cluster, rekeyingAfter(operation, report.followedBy));
    if (error) progress(`warning: the data is still encrypted with a retired key: ${error}`);
  }
  return report;
}

export async function recreateHere(
  here: Here,
  { cluster, ...source }: Omit<Recreation, 'call'>,
): Promise<Recreated> {
  return recreatedIn(
    requireSuccess(await driveHere(here, cluster, { id: newRollId(), kind: 'recreate', source })),
  );
}
