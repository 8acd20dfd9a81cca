import { existsSync } from 'node:fs';
import * as z from 'zod';
import { backupPeriodOf } from '../../shared/contract/backup.ts';
import { channelOf } from '../../shared/contract/channel.ts';
import { linksOf } from '../../shared/contract/cluster.ts';
import { conditionsFrom, unreadableVerdicts, type Verdict } from '../../shared/contract/conditions.ts';
import { type ClusterStatus, type Condition, condition } from '../../shared/contract/status.ts';
import { addonProblems } from '../../shared/host/addon-problems.ts';
import { expiryOf } from '../../shared/host/certificates.ts';
import { openRotations } from '../../shared/host/keys.ts';
import { type Installation, judge } from '../../shared/host/observe/conditions.ts';
import { observeInstallation } from '../../shared/host/observe/installation.ts';
import { replicasSeenFrom } from '../../shared/host/observe/replicas.ts';
import { storeTitle } from '../../shared/host/record/store-dirs.ts';
import {
  advertisedOf,
  type ClusterRecord,
  linkSlotOf,
  readRecord,
  requireServing,
  slotOf,
  ticketOf,
} from '../../shared/host/record.ts';
import { RelayClient } from '../../shared/host/relay/client.ts';
import { slotsInUse } from '../../shared/host/slots.ts';
import type { ServiceContext } from '../../shared/service/service.ts';
import { hasCode, messageOf } from '../../shared/system/errors.ts';
import { isAlive } from '../../shared/system/procfs.ts';
import { readStored, writeStored } from '../../shared/system/stored.ts';
import { timestamp, within } from '../../shared/system/time.ts';

const stored = z.object({ conditions: z.array(condition) });

export const readConditions = (path: string): Condition[] => readStored(path, stored.parse)?.conditions ?? [];

/** Conditions are kept on disk, so that a restart does not move their transition times. */
function dated({ layout, log }: ServiceContext, cluster: string, verdicts: Verdict[]): Condition[] {
  const path = layout.cluster(cluster, 'conditions.json');
  const previous = readConditions(path);
  const conditions = conditionsFrom(verdicts, previous, timestamp());
  const hasChanged = conditions.some(({ status }, index) => status !== previous[index]?.status);
  try {
    // A cluster that was purged during the look must not get its directory back.
    if (hasChanged && existsSync(layout.cluster(cluster))) writeStored(path, { conditions });
  } catch (error) {
    // A failed write must not fail the status, which is needed most when the disk is full.
    log.warn({ cluster }, `the conditions' times were not saved: ${messageOf(error)}`);
  }
  return conditions;
}

const slotsBoundMs = 1000;

async function slotsOf({ layout }: ServiceContext, record: ClusterRecord): Promise<ClusterStatus['slots']> {
  return slotsInUse(layout, record, await new RelayClient(layout.relaySocket).find(record.name));
}

function linksIn(record: ClusterRecord): ClusterStatus['links'] {
  return linksOf(slotOf(record).spec).map((name) => ({
    name,
    activeSlot: linkSlotOf(record, name),
    ticket: ticketOf(record, name),
  }));
}

export async function statusOf(
  context: ServiceContext,
  name: string,
  signal: AbortSignal,
): Promise<ClusterStatus> {
  let record: ClusterRecord | undefined;
  let seen: Installation | undefined;
  try {
    record = readRecord(context.layout, name);
    if (record.state !== 'creating') requireServing(record);
    ({ record, ...seen } = await observeInstallation(context, record, signal));
  } catch (error) {
    if (hasCode(error, 'UnknownCluster', 'ClusterDeleted', 'Moved')) throw error;
    context.log.error({ cluster: name, err: error }, 'the host cannot be read');
  }

  const conditions = dated(context, name, seen ? judge(seen) : unreadableVerdicts());
  const activeSlot = seen ? seen.activeSlot : record?.activeSlot;
  const spec = record && slotOf(record).spec;
  const staleInMs = seen?.lease.staleInMs;

  return {
    name,
    host: context.host,
    ready: conditions[0]?.status === 'True',
    message: conditions[0]?.message ?? '',
    replicas: record && replicasSeenFrom(record, seen),
    unresponsive: seen?.unresponsive,
    createdAt: record?.createdAt,
    activeSlot,
    version: record && slotOf(record, activeSlot).spec.version,
    emulates: record && slotOf(record, activeSlot).emulates,
    channel: spec && channelOf(spec),
    distribution: spec?.distribution,
    labels: spec?.labels,
    previousVersion: record?.previous?.spec.version,
    certificates: record && expiryOf(context.layout, record),
    rotations: record && openRotations(slotOf(record)),
    backups: record?.backups,
    backupEvery: spec && backupPeriodOf(spec.backup),
    storeName: record && storeTitle(slotOf(record).spec, record.shared.programs),
    formerStores: record?.formerStores?.map(({ title }) => title),
    store: record?.store,
    rewriting: record?.storage?.rewriting,
    port: record?.front.port,
    advertised: record && advertisedOf(record),
    formerFronts: record?.formerFronts,
    frontBackend: seen?.frontBackend,
    leaseStaleInSeconds: staleInMs === undefined ? undefined : staleInMs / 1000,
    slots:
      record && !seen?.frontFault
        ? await within(
            slotsOf(context, record).catch(() => undefined),
            slotsBoundMs,
          )
        : undefined,
    conditions,
    members: (record?.members ?? [])
      .filter(({ instance }) => isAlive(instance))
      .map(({ name, slot, link, instance: { pid, unit, invocationId } }) => ({
        ...(link ? { name: 'dumbpipe', slot: link.slot, link: link.name } : { name, slot }),
        pid,
        unit,
        invocationId,
      })),
    links: record && linksIn(record),
    addonProblems: record && addonProblems(context.layout, name),
  };
}
