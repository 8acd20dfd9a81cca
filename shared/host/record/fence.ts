import type { Permit } from '../../contract/host.ts';
import { BatonError } from '../../system/errors.ts';
import type { Layout } from '../layout.ts';
import { readRecord } from './read.ts';
import type { ClusterRecord } from './schema.ts';

/** Throws unless the permit is the latest that the host has issued for this cluster. */
export function checkFence(cluster: ClusterRecord, { id, fence }: Permit): void {
  const known = cluster.roll?.id === id || cluster.recentRolls.some((each) => each.id === id);
  if (fence !== cluster.fence || !known) {
    throw new BatonError(
      'Fenced',
      `roll ${id} holds fence ${fence}, and ${cluster.name} is at ${cluster.fence}`,
    );
  }
}

/** The record, for a command that may act only while its permit is the latest. */
export function readFenced(layout: Layout, permit: Permit): ClusterRecord {
  const cluster = readRecord(layout, permit.cluster);
  checkFence(cluster, permit);
  return cluster;
}
