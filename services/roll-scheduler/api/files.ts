// `baton apply` with many files: what must be decided for all of them together, and the start of their fleet roll.

import type { apiVerbs, HostStatus } from '../../../shared/contract/api.ts';
import { shortfall, withCluster } from '../../../shared/contract/capacity.ts';
import type { FleetSummary } from '../../../shared/contract/fleet.ts';
import { idTaken } from '../../../shared/contract/request-identity.ts';
import type { CallContext, InputOf, OutputOf } from '../../../shared/contract/verbs.ts';
import { BatonError, hasCode, messageOf } from '../../../shared/system/errors.ts';
import { slotBytes } from '../../../shared/system/memory.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { matches } from '../fleet/select.ts';
import { fleetAhead, stage, unstage } from '../fleet/staged.ts';
import { digestOfFleet, type Fleet, summaryOf } from '../fleet/state.ts';
import { membersFor } from '../fleet/waves.ts';
import { freshCensus } from '../hosts/census.ts';
import { pickHost } from '../hosts/pick.ts';
import { listHosts } from '../hosts/placement.ts';
import type { Scheduler } from '../storage.ts';
import { apply } from './apply.ts';
import { findFleet, takeStock } from './fleet.ts';

type Api = typeof apiVerbs;
type Listed = InputOf<Api['planFiles']>['clusters'];
type Plan = OutputOf<Api['planFiles']>;

/** Places the new clusters one after another, so that each counts against its host when the next is placed. */
export function placeAll(fresh: Listed, given: HostStatus[]): Plan['placed'] {
  const hosts = structuredClone(given);
  const place = ({ name: cluster, hosts: named, resources }: Listed[number]): Plan['placed'][number] => {
    const names = named ?? [pickHost(hosts, undefined, resources)];
    for (const host of hosts.filter(({ name }) => names.includes(name))) {
      const lack = host.capacity && shortfall(host.capacity, resources);
      if (lack) return { cluster, problem: `resources: host ${host.name} ${lack}` };
      host.clusters.push(cluster);
      host.availableBytes = Math.max(0, (host.availableBytes ?? 0) - slotBytes);
      host.capacity &&= withCluster(host.capacity, resources);
    }
    return { cluster, host: names[0] };
  };
  // Those that name their hosts have no choice, so they go first.
  return fresh
    .toSorted((a, b) => Number(!a.hosts) - Number(!b.hosts))
    .map((each) => {
      try {
        return place(each);
      } catch (error) {
        if (!hasCode(error, 'NoRoom')) throw error;
        return { cluster: each.name, problem: messageOf(error) };
      }
    });
}

async function placeNew(scheduler: Scheduler, listed: Listed): Promise<Plan['placed']> {
  const unindexed = async (): Promise<Listed> => {
    const known = new Set(await scheduler.index.keys());
    return listed.filter(({ name }) => !known.has(name));
  };
  if ((await unindexed()).length === 0) return [];
  const hosts = await listHosts(scheduler, await freshCensus(scheduler));
  // If no host was heard in time, each file's own check looks again, and says what is wrong.
  return hosts.some(({ up }) => up) ? placeAll(await unindexed(), hosts) : [];
}

export async function planFiles(
  scheduler: Scheduler,
  { clusters, selector }: InputOf<Api['planFiles']>,
): Promise<Plan> {
  const placed = await placeNew(scheduler, clusters);
  if (!selector) return { placed, unlisted: [], unreachable: [] };
  const { candidates, unreachable } = await takeStock(scheduler, new Set(clusters.map(({ name }) => name)));
  const unlisted = candidates
    .filter(({ spec }) => matches(selector, spec.labels))
    .map(({ host, spec: { name, version } }) => ({
      cluster: name,
      host,
      fromVersion: version,
      toVersion: version,
      action: 'prune' as const,
    }))
    .sort((a, b) => a.cluster.localeCompare(b.cluster, 'en', { numeric: true }));
  return { placed, unlisted, unreachable };
}

export async function stageFile(
  scheduler: Scheduler,
  { id, spec }: InputOf<Api['stageFile']>,
): Promise<void> {
  if (await findFleet(scheduler, id)) throw idTaken(id, 'a fleet roll that has started');
  await stage(scheduler, id, spec.name, spec);
}

async function requireStaged({ staged }: Scheduler, id: string, cluster: string): Promise<void> {
  const { value } = await staged.get(cluster);
  if (value?.fleet !== id || !value.spec)
    throw new BatonError(
      'Busy',
      `another file has just been applied to ${cluster}, so these were not applied`,
    );
}

function requireOwn(known: FleetSummary, { request }: Fleet): FleetSummary {
  if (known.requestDigest !== digestOfFleet(request)) throw idTaken(request.id, 'another fleet roll');
  return known;
}

/** Starts the fleet roll. The same call again gives the fleet roll that it has started. */
export async function applyFiles(
  scheduler: Scheduler,
  { changes, unreachable, dryRun, ...request }: InputOf<Api['applyFiles']>,
  { login }: CallContext,
): Promise<FleetSummary> {
  const { id } = request;
  if (new Set(changes.map(({ cluster }) => cluster)).size < changes.length)
    throw new BatonError('BadRequest', 'changes: a cluster is named twice');
  const members = membersFor(changes, request);
  const fleet: Fleet = { request, login, members, unreachable, wave: 0, startedAt: timestamp() };
  if (dryRun) return summaryOf(fleet);
  const known = await findFleet(scheduler, id);
  if (known) return requireOwn(known, fleet);
  for (const { cluster, action } of changes)
    await (action === 'prune' ? stage(scheduler, id, cluster) : requireStaged(scheduler, id, cluster));
  const first = await scheduler.fleets.change(id, (stored) => (stored ? undefined : fleet));
  return requireOwn(summaryOf(first ?? fleet), fleet);
}

/** Applies one file. The last file wins, so it takes the place of what a fleet roll still has in store for the cluster. */
export async function applyLatest(
  scheduler: Scheduler,
  input: InputOf<Api['apply']>,
  context: CallContext,
): Promise<OutputOf<Api['apply']>> {
  const { spec, dryRun } = input;
  const fleet = await fleetAhead(scheduler, spec);
  if (!fleet) return apply(scheduler, input, context);
  if (!dryRun && !fleet.hasSameFile) {
    // A file that is refused takes the place of nothing.
    await apply(scheduler, { ...input, dryRun: true }, context);
    await unstage(scheduler, fleet.id, spec.name);
  }
  const result = await apply(scheduler, input, context);
  return {
    ...result,
    fleet,
    action: result.action === 'none' && !fleet.hasSameFile ? 'update' : result.action,
  };
}
