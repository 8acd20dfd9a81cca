import { randomUUID } from 'node:crypto';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { frontFor } from '../../../shared/contract/front.ts';
import type { Front } from '../../../shared/contract/host.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { distributionOf } from '../../../shared/control-plane/distributions/index.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { readPrograms, sharedPrograms } from '../../../shared/control-plane/members/programs.ts';
import { wholeStack } from '../../../shared/control-plane/stack.ts';
import { belongingOf } from '../../../shared/control-plane/stores/belonging.ts';
import { newClaim, requireBelonging } from '../../../shared/control-plane/stores/identity.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { markForNew } from '../../../shared/control-plane/stores/ownership.ts';
import { guessAddress } from '../../../shared/host/addresses.ts';
import { offeredAdoption } from '../../../shared/host/adoption.ts';
import { hostName } from '../../../shared/host/name.ts';
import type { ClusterRecord, PinnedConfig, Programs, RecordIn } from '../../../shared/host/record.ts';
import { anyAddress } from '../../../shared/host/relay/binding.ts';
import { presentBeforeStart } from '../../../shared/host/removal.ts';
import { Cluster } from './cluster.ts';
import { refuseLeftData } from './leftovers.ts';
import { requireRoomForNetwork } from './network.ts';
import { slotConfigFor, slotFor, versionOf } from './slot-config.ts';

/** Refuses, before anything is written, to create a cluster on the data of another. */
export async function requireFreeStore(host: Host, spec: ClusterSpec): Promise<void> {
  refuseLeftData(host, spec.name);
  // If Postgres is away, kine's start will say so.
  const contents = await storeOf(spec)
    .survey?.(spec)
    ?.catch(() => undefined);
  const claim = newClaim(
    host.layout,
    randomUUID(),
    spec,
    offeredAdoption(host.layout, spec.name) !== undefined,
  );
  if (contents) requireBelonging(belongingOf(contents, claim), spec, claim);
}

/** The spec that a new cluster's record keeps. Only the lineup says which hosts a cluster has. */
export function asCreated({ config }: Host, { hosts, ...file }: ClusterSpec): ClusterSpec {
  const {
    advertiseAddress = file.bindAddress && file.bindAddress !== anyAddress
      ? undefined
      : config.advertiseAddress,
  } = file;
  return { ...file, front: frontFor(file), ...(advertiseAddress && { advertiseAddress }) };
}

/** Checks a new cluster's spec, finds its programs and port, and writes its first record. */
export async function recordNewCluster(
  host: Host,
  file: ClusterSpec,
  context: CallContext,
): Promise<Cluster> {
  const spec = asCreated(host, file);
  const slotConfig = slotConfigFor(host, spec);
  await requireFreeStore(host, spec);
  await requireRoomForNetwork(host, spec);
  const own = await distributionOf(spec).findPrograms(host, slotConfig, spec.version, context);
  const store = await storeOf(spec).findPrograms(host, spec, context);
  const programs = await readPrograms({ ...own, ...store }, slotConfig, context.signal);
  versionOf(slotConfig, programs, spec.version);
  const shared = {
    // On the day that a restore is needed, the host may have no way to fetch anything.
    ...(await storeOf(spec).backupPrograms(host, spec, context)),
    ...(await sharedPrograms(host, wholeStack(slotConfig), spec, context)),
  };

  const adoption = offeredAdoption(host.layout, spec.name);
  const ownership = storeOf(spec).ownership?.(spec);
  const owner =
    ownership && (await markForNew(ownership, hostName(host.layout, host.config), context.signal));
  const record = await newRecord(host, { ...slotConfig, programs }, shared, adoption);
  const cluster = new Cluster(host, { ...record, id: randomUUID(), owner });
  cluster.update(() => {});
  return cluster;
}

/** Reserves a new cluster's port. The record is not written yet. */
export async function newRecord(
  host: Host,
  first: PinnedConfig,
  shared: Programs,
  adoption?: ClusterRecord['adoption'],
): Promise<ClusterRecord> {
  const { name, bindAddress = '0.0.0.0', advertiseAddress = guessAddress(bindAddress) } = first.spec;
  const port = await host.ledger.reserveFront(name, bindAddress, first.spec.port, adoption !== undefined);
  const record = firstRecord(host, first, { port, bindAddress, advertiseAddress });
  return { ...record, shared: { programs: shared, ports: {} }, adoption };
}

export function firstRecord(host: Host, first: PinnedConfig, front: Front): RecordIn<'creating'> {
  const { name } = first.spec;
  return {
    name,
    incarnation: randomUUID(),
    state: 'creating',
    activeSlot: 'a',
    front,
    slots: { a: slotFor(first, first.programs) },
    shared: { programs: {}, ports: {} },
    members: [],
    fence: 0,
    recentRolls: [],
    foundFiles: presentBeforeStart(host.layout, name),
  };
}
