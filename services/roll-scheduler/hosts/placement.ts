import { discover } from '../../../shared/bus/discovery.ts';
import type { HostStatus } from '../../../shared/contract/api.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { fullReplicas, replicaOn } from '../../../shared/contract/lineup.ts';
import type { Resources } from '../../../shared/contract/resources.ts';
import type { ServiceInfo } from '../../../shared/contract/status.ts';
import { BatonError, failureOf } from '../../../shared/system/errors.ts';
import type { Placement } from '../storage.ts';
import { forgetCluster, type Scheduler } from '../storage.ts';
import { hostNames } from '../tour/survey.ts';
import { findOwner, freshCensus, hostsAmong, roomOn } from './census.ts';
import { readCopies, writeCopies } from './index-copies.ts';
import { pickHost } from './pick.ts';
import { answeringHost, entryFor, lineupOf } from './replicas.ts';

const hostsIn = ({ host, lineup }: Partial<Placement>): string[] =>
  lineup ? hostNames(lineup.replicas) : host ? [host] : [];

/** The hosts that answer, have clusters or are cordoned. */
export async function listHosts(
  scheduler: Scheduler,
  discovery: ServiceInfo[] | Promise<ServiceInfo[]>,
): Promise<HostStatus[]> {
  const { index, cordons } = scheduler;
  const [services, { entries }, cordoned] = await Promise.all([discovery, index.all(), cordons.keys()]);
  const placed = [...entries.keys()].sort().map((cluster) => ({ cluster, ...entries.get(cluster)?.value }));
  const names = new Set([...hostsAmong(services), ...placed.flatMap(hostsIn), ...cordoned]);
  const describe = async (name: string): Promise<HostStatus> => {
    const former = placed.filter(({ lineup }) => replicaOn(lineup, name)?.state === 'former');
    const room = await roomOn(scheduler, name).catch(failureOf);
    return {
      name,
      up: 'clusters' in room,
      cordoned: (await cordons.get(name)).value?.cordoned ?? false,
      clusters: placed.filter((each) => hostsIn(each).includes(name)).map(({ cluster }) => cluster),
      ...(former.length > 0 && { formerFronts: former.map(({ cluster }) => cluster) }),
      ...('clusters' in room
        ? { availableBytes: room.availableBytes, capacity: room.capacity }
        : room.code === 'ProtocolMismatch' && { unreadable: room }),
    };
  };
  return Promise.all([...names].sort().map(describe));
}

/** `services` are those that have just answered, if the caller has asked. */
export async function chooseHost(
  scheduler: Scheduler,
  wanted: string | undefined,
  services?: ServiceInfo[],
  resources?: Resources,
): Promise<string> {
  try {
    return pickHost(await listHosts(scheduler, services ?? discover(scheduler.bus)), wanted, resources);
  } catch {
    // On a loaded machine the first window can be too short.
    return pickHost(await listHosts(scheduler, discover(scheduler.bus, 1500)), wanted, resources);
  }
}

export function hostNamed(hosts: HostStatus[], host: string): HostStatus {
  const found = hosts.find(({ name }) => name === host);
  if (found) return found;
  throw new BatonError(
    'UnknownHost',
    `there is no host "${host}", only: ${hosts.map(({ name }) => name).join(', ')}`,
  );
}

export async function setCordon(scheduler: Scheduler, host: string, cordoned: boolean): Promise<void> {
  hostNamed(await listHosts(scheduler, discover(scheduler.bus, 1000)), host);
  await (cordoned ? scheduler.cordons.change(host, () => ({ cordoned })) : scheduler.cordons.delete(host));
}

/** Gives up a host that is gone for good, and frees the names of the clusters that have no other. Returns those names. */
export async function forgetHost(scheduler: Scheduler, host: string): Promise<string[]> {
  const hosts = await listHosts(scheduler, await freshCensus(scheduler));
  const { up, unreadable, clusters } = hostNamed(hosts, host);
  if (up || unreadable)
    throw new BatonError('Busy', `host ${host} answers, and only a host that is gone can be forgotten`);
  const freed: string[] = [];
  for (const cluster of clusters) {
    const known = await lineupOf(scheduler, cluster);
    const lineup = known && { ...known, replicas: known.replicas.filter((each) => each.host !== host) };
    if (lineup && fullReplicas(lineup).length > 0)
      await scheduler.index.change(cluster, (placed) => placed && entryFor(lineup, placed.host));
    else {
      await forgetCluster(scheduler, cluster);
      freed.push(cluster);
    }
  }
  await scheduler.cordons.delete(host);
  // This takes the names out of the index's copies too.
  await freshCensus(scheduler);
  return freed;
}

/** The host that has the cluster, or is to have it. Of two applies at once, the first to write the index decides. */
export async function hostForFile(
  scheduler: Scheduler,
  { name, hosts, host: named = hosts?.[0], resources }: ClusterSpec,
  dryRun: boolean,
  planned?: string,
): Promise<string> {
  const { value: placed } = await scheduler.index.get(name);
  if (placed && !placed.recalled)
    return (placed.lineup && (await answeringHost(scheduler, name))) ?? placed.host;
  const services = await freshCensus(scheduler);
  const host =
    (await answeringHost(scheduler, name)) ??
    (await findOwner(scheduler, services, name, named)) ??
    (await chooseHost(scheduler, named ?? planned, services, resources));
  if (dryRun) return host;
  const first = await scheduler.index.change(name, (known) => (known ? undefined : { host }));
  await writeCopies(scheduler, await readCopies(scheduler, services));
  return first?.lineup ? host : (first?.host ?? host);
}
