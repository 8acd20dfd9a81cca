import { existsSync } from 'node:fs';
import type { Layout } from '../../shared/host/layout.ts';
import { type ClusterRecord, findRecord, otherReplicas, requireServing } from '../../shared/host/record.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { clusterName } from './arguments.ts';

/** For the commands that read a host's own files, because a key never crosses NATS. */
export function localRecord(layout: Layout, name: string): ClusterRecord {
  if (!existsSync(layout.records)) {
    throw new BatonError(
      'NotRunning',
      `Baton has not run in ${layout.root}: run \`baton up\`, or use the cluster's own host`,
    );
  }
  const record = findRecord(layout, clusterName(name));
  if (!record)
    throw new BatonError(
      'UnknownCluster',
      `there is no cluster "${name}" in ${layout.root}: run this on the cluster's own host`,
    );
  return requireServing(record);
}

export function requireSoleHost(record: ClusterRecord, what: string): void {
  const others = otherReplicas(record).map(({ host }) => host);
  if (others.length > 0)
    throw new BatonError(
      'NotAllowed',
      `${record.name} is also on ${others.join(' and ')}, which ${what} with --local would not reach: bring NATS back, and run this without --local`,
    );
}
