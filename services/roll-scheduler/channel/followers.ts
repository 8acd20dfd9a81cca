// Finds the clusters that follow a channel. Their hosts' records say so, and a channel thus outlives NATS's data.

import { discover } from '../../../shared/bus/discovery.ts';
import { channelOf } from '../../../shared/contract/channel.ts';
import type { ListedDistribution, VersionList } from '../../../shared/contract/version-list.ts';
import { newestIn, requireListed, warningOf } from '../../../shared/contract/version-list.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { membersIn } from '../fleet/state.ts';
import { describeOn } from '../hosts/calls.ts';
import { hostsAmong, roomOn } from '../hosts/census.ts';
import { hindmostHost } from '../hosts/replicas.ts';
import type { Scheduler } from '../storage.ts';
import { queueOf } from '../storage.ts';
import { listOn } from './lists.ts';
import type { Follower } from './state.ts';

const atOnce = 32;
const windowMs = 1000;

export interface Following {
  /** In the order of their names. */
  followers: Follower[];
  /** What is wrong with their lists. */
  warnings: Set<string>;
}

async function followerNames(scheduler: Scheduler): Promise<string[]> {
  const hosts = hostsAmong(await discover(scheduler.bus, windowMs));
  const rooms = await Promise.all(hosts.map((host) => roomOn(scheduler, host).catch(() => undefined)));
  return [...new Set(rooms.flatMap((room) => room?.followers ?? []))].sort((a, b) =>
    a.localeCompare(b, 'en', { numeric: true }),
  );
}

/** By cluster, the id of the fleet roll that is still to roll it. That roll expects the version which it has seen. */
async function fleetsAhead({ fleets }: Scheduler): Promise<Map<string, string>> {
  const ahead = new Map<string, string>();
  for (const id of await fleets.keys()) {
    const { value: fleet } = await fleets.get(id);
    for (const { cluster } of fleet ? membersIn(fleet, 'fetching', 'pending', 'rolling') : [])
      ahead.set(cluster, id);
  }
  return ahead;
}

/** By channel. A cluster whose host does not answer is left out. With none that follows, no list is fetched. */
export async function findFollowers(scheduler: Scheduler): Promise<Map<string, Following>> {
  const found = new Map<string, Following>();
  const names = await followerNames(scheduler);
  if (names.length === 0) return found;
  const fleets = await fleetsAhead(scheduler);
  const lists = new Map<string, Promise<VersionList>>();

  function listFor(host: string, distribution: ListedDistribution): Promise<VersionList> {
    const key = `${host} ${distribution}`;
    const list =
      lists.get(key) ?? listOn(scheduler, host, distribution, scheduler.config.bounds.channelCheck);
    lists.set(key, list);
    return list;
  }

  async function lookAt(cluster: string): Promise<{ follower: Follower; warning?: string } | undefined> {
    // Read before the host is asked, so that a rollback which ends meanwhile shows in one of the two.
    const queue = await queueOf(scheduler, cluster);
    const host = await hindmostHost(scheduler, cluster);
    if (!host) return undefined;
    const { spec, state, emulates, wentBackFrom } = await describeOn(scheduler, host, cluster);
    if (state !== 'running' || !spec.channel) return undefined;
    const list = await listFor(host, requireListed(spec.distribution, spec.channel));
    const fleet = fleets.get(cluster);
    const follower = {
      ...{ host, spec, emulates, wentBackFrom },
      newest: newestIn(list, spec.channel),
      busyWith: queue[0] ? `roll ${queue[0].id}` : fleet && `fleet roll ${fleet}`,
      isBeingMended: queue.some(({ repair }) => repair),
    };
    return { follower, warning: warningOf(list) };
  }

  const orWarn = (cluster: string): ReturnType<typeof lookAt> =>
    lookAt(cluster).catch(
      (error) =>
        void scheduler.log.warn({ cluster }, `its channel could not be checked: ${messageOf(error)}`),
    );
  while (names.length > 0)
    for (const seen of await Promise.all(names.splice(0, atOnce).map(orWarn))) {
      const name = seen && channelOf(seen.follower.spec);
      if (!name) continue;
      const following = found.get(name) ?? { followers: [], warnings: new Set() };
      found.set(name, following);
      following.followers.push(seen.follower);
      if (seen.warning) following.warnings.add(seen.warning);
    }
  return found;
}
