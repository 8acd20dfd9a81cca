import { BatonError, hasCode, messageOf } from '../../system/errors.ts';
import { listIfPresent, readIfPresent } from '../../system/files.ts';
import { NewerFormat, readStored } from '../../system/stored.ts';
import type { Layout } from '../layout.ts';
import { recordMigrations } from './migrations.ts';
import { type ClusterRecord, clusterRecord } from './schema.ts';

const readAt = (path: string): ClusterRecord | undefined =>
  readStored(path, clusterRecord.parse, recordMigrations);

export function recordedClusters(layout: Layout): string[] {
  return listIfPresent(layout.records)
    .filter((file) => file.endsWith('.json'))
    .map((file) => file.slice(0, -'.json'.length));
}

export function findRecordCopy(layout: Layout, cluster: string): ClusterRecord | undefined {
  try {
    return readAt(layout.recordCopy(cluster));
  } catch {
    return undefined;
  }
}

export function findRecord(layout: Layout, cluster: string): ClusterRecord | undefined {
  try {
    return readAt(layout.record(cluster));
  } catch (error) {
    if (error instanceof NewerFormat) throw error;
    if (!hasCode(error, 'DamagedState') || !findRecordCopy(layout, cluster)) throw error;
    const remedy = `cp ${layout.recordCopy(cluster)} ${layout.record(cluster)}`;
    throw new BatonError(
      'DamagedState',
      `${messageOf(error)}. This puts back what was last written: ${remedy}`,
    );
  }
}

/** A `findRecord` for a caller who reads again and again. While a file stays the same, it returns the same object. */
export function recordFinder(layout: Layout): (cluster: string) => ClusterRecord | undefined {
  const known = new Map<string, { text: string; record: ClusterRecord }>();
  return (cluster) => {
    const [last, text] = [known.get(cluster), readIfPresent(layout.record(cluster))];
    if (last && last.text === text) return last.record;
    known.delete(cluster);
    const record = findRecord(layout, cluster);
    // The file may have been replaced between the two reads.
    if (record && text && text === readIfPresent(layout.record(cluster)))
      known.set(cluster, { text, record });
    return record;
  };
}

/** The clusters that have not been deleted. */
export function liveRecords(layout: Layout): ClusterRecord[] {
  return recordedClusters(layout)
    .flatMap((name) => findRecord(layout, name) ?? [])
    .filter(({ state }) => state !== 'stopped');
}

export function readRecord(layout: Layout, cluster: string): ClusterRecord {
  const found = findRecord(layout, cluster);
  if (!found) throw new BatonError('UnknownCluster', `this host has no cluster "${cluster}"`);
  return found;
}
