import { randomUUID } from 'node:crypto';
import { networkInterfaces } from 'node:os';
import type { ClusterSpec } from '../../shared/contract/cluster.ts';
import { frontFor } from '../../shared/contract/front.ts';
import type { CallContext } from '../../shared/contract/verbs.ts';
import { readOffer } from '../../shared/host/adoption.ts';
import { hostName } from '../../shared/host/name.ts';
import type { ClusterRecord, Programs, Setup } from '../../shared/host/record.ts';
import { presentBeforeStart } from '../../shared/host/removal.ts';
import { isAlive } from '../../shared/system/procfs.ts';
import { Cluster } from './cluster.ts';
import { distributionOf } from './distributions/index.ts';
import type { Host } from './host.ts';
import { newClaim, requireBelonging } from './identity.ts';
import { refuseLeftData } from './leftovers.ts';
import { readPrograms, sharedPrograms } from './programs.ts';
import { recipeFor, slotFor, versionOf } from './spec.ts';
import { wholeStack } from './stack.ts';
import { belongingOf } from './stores/belonging.ts';
import { storeOf } from './stores/index.ts';
import { markForNew } from './stores/ownership.ts';

/** Kubernetes takes no loopback endpoint. A host without a network advertises an address that is never routed. */
function defaultAdvertiseAddress(bindAddress: string): string {
  if (!/^(0|127)\./.test(bindAddress)) return bindAddress;
  const addresses = Object.values(networkInterfaces()).flatMap((each) => each ?? []);
  return (
    addresses.find(
      ({ family, internal, address }) => family === 'IPv4' && !internal && !address.startsWith('169.254.'),
    )?.address ?? '192.0.2.1'
  );
}

function adoptionOf({ layout }: Host, cluster: string): ClusterRecord['adoption'] {
  const offer = readOffer(layout, cluster);
  return offer && isAlive(offer.by) ? { ...offer, stage: 'proving' } : undefined;
}

/** Refuses, before anything is written, to create a cluster on the data of another. */
export async function requireFreeStore(host: Host, spec: ClusterSpec): Promise<void> {
  refuseLeftData(host.layout, spec.name);
  // If Postgres is away, kine's start will say so.
  const contents = await storeOf(spec)
    .survey?.(spec)
    ?.catch(() => undefined);
  const claim = newClaim(host.layout, randomUUID(), spec, adoptionOf(host, spec.name) !== undefined);
  if (contents) requireBelonging(belongingOf(contents, claim), spec, claim);
}

/** Checks a new cluster's spec, finds its programs and port, and writes its first record. */
export async function recordNewCluster(
  host: Host,
  file: ClusterSpec,
  context: CallContext,
): Promise<Cluster> {
  const spec = { ...file, front: frontFor(file) };
  const recipe = recipeFor(host, spec);
  await requireFreeStore(host, spec);
  const own = await distributionOf(spec).findPrograms(host, recipe, spec.version, context);
  const store = await storeOf(spec).findPrograms(host, context);
  const programs = await readPrograms({ ...own, ...store }, recipe, context.signal);
  versionOf(recipe, programs, spec.version);
  const shared = {
    // On the day that a restore is needed, the host may have no way to fetch anything.
    ...(await storeOf(spec).backupPrograms(host, spec, context)),
    ...(await sharedPrograms(host, wholeStack(recipe), spec, context)),
  };

  const adoption = adoptionOf(host, spec.name);
  const ownership = storeOf(spec).ownership?.(spec);
  const owner =
    ownership && (await markForNew(ownership, hostName(host.layout, host.config), context.signal));
  const record = await newRecord(host, { ...recipe, programs }, shared, adoption);
  const cluster = new Cluster(host, { ...record, id: randomUUID(), owner });
  cluster.update(() => {});
  return cluster;
}

/** Holds a new cluster's port. The record is not written yet. */
export async function newRecord(
  host: Host,
  first: Setup,
  shared: Programs,
  adoption?: ClusterRecord['adoption'],
): Promise<ClusterRecord> {
  const {
    name,
    bindAddress = '0.0.0.0',
    advertiseAddress = defaultAdvertiseAddress(bindAddress),
  } = first.spec;
  const port = await host.ledger.holdFront(name, bindAddress, first.spec.port, adoption !== undefined);
  return {
    name,
    state: 'creating',
    activeSlot: 'a',
    front: { port, bindAddress, advertiseAddress },
    slots: { a: slotFor(first, first.programs) },
    shared: { programs: shared, ports: {} },
    members: [],
    fence: 0,
    recentRolls: [],
    adoption,
    foundFiles: presentBeforeStart(host.layout, name),
  };
}
