import { networkInterfaces } from 'node:os';
import type { ClusterSpec } from '../../shared/contract/cluster.ts';
import { frontFor } from '../../shared/contract/front.ts';
import type { CallContext } from '../../shared/contract/verbs.ts';
import { readOffer } from '../../shared/host/adoption.ts';
import { hostName } from '../../shared/host/name.ts';
import type { ClusterRecord, Programs, Setup } from '../../shared/host/record.ts';
import { isAlive } from '../../shared/system/procfs.ts';
import { Cluster } from './cluster.ts';
import { distributionOf } from './distributions/index.ts';
import type { Host } from './host.ts';
import { readPrograms, sharedPrograms } from './programs.ts';
import { recipeFor, slotFor, versionOf } from './spec.ts';
import { wholeStack } from './stack.ts';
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

/** Checks a new cluster's spec, finds its programs and port, and writes its first record. */
export async function recordNewCluster(
  host: Host,
  file: ClusterSpec,
  context: CallContext,
): Promise<Cluster> {
  const spec = { ...file, front: frontFor(file) };
  const recipe = recipeFor(host, spec);
  const own = await distributionOf(spec).findPrograms(host, recipe, spec.version, context);
  const store = await storeOf(spec).findPrograms(host, context);
  const programs = await readPrograms({ ...own, ...store }, recipe, context.signal);
  versionOf(recipe, programs, spec.version);
  const shared = await sharedPrograms(host, wholeStack(recipe), spec, context);

  const ownership = storeOf(spec).ownership?.(spec);
  const owner =
    ownership && (await markForNew(ownership, hostName(host.layout, host.config), context.signal));
  const offer = readOffer(host.layout, spec.name);
  const adoption = offer && isAlive(offer.by) ? { ...offer, stage: 'proving' as const } : undefined;
  const record = await newRecord(host, { ...recipe, programs }, shared, adoption);
  const cluster = new Cluster(host, { ...record, owner });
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
  };
}
