// Where a credential is issued. The other hosts hear only of what a replica that serves has issued.
import type { Client } from '../../shared/client/client.ts';
import { withClient } from '../../shared/client/with-client.ts';
import { whyNoServer } from '../../shared/control-plane/lineup.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { type ClusterRecord, findRecord } from '../../shared/host/record.ts';
import { BatonError, failureOf, hasCode } from '../../shared/system/errors.ts';
import { localRecord } from './local-record.ts';

export function servingRecord(layout: Layout, name: string): ClusterRecord {
  const record = localRecord(layout, name);
  const why = whyNoServer(record);
  if (why) throw new BatonError('WrongPhase', `${why}: run this on a host that serves`);
  return record;
}

/** The cluster's record, if it runs on this machine and this account may read its files. */
function recordHere(layout: Layout, cluster: string): ClusterRecord | undefined {
  try {
    const record = findRecord(layout, cluster);
    return record?.state === 'running' ? record : undefined;
  } catch (error) {
    if (hasCode(error, 'EACCES')) return undefined;
    throw error;
  }
}

/** A credential is needed most when things are down, so a host that serves the cluster asks no service. */
export async function hereOrOverNats<T>(
  layout: Layout,
  cluster: string,
  here: (record: ClusterRecord) => T | Promise<T>,
  ask: (client: Client) => Promise<T>,
): Promise<T> {
  const record = recordHere(layout, cluster);
  const why = record && whyNoServer(record);
  if (record && !why) return here(record);
  return withClient(ask).catch((error) => {
    const { code, message } = failureOf(error);
    throw why
      ? new BatonError(code, `${why}, so run this on a host that serves. Over NATS it failed: ${message}`)
      : error;
  });
}
