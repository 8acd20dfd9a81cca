// The census's part for clusters with several hosts: the hosts' lineups go into the index, and the newest goes to the hosts.
import type { Lineup } from '../../../shared/contract/lineup.ts';
import { replicaOn } from '../../../shared/contract/lineup.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import type { Scheduler } from '../storage.ts';
import { askHost } from './calls.ts';
import { lineupOf, noteLineup } from './replicas.ts';

/** The lineup that each host which answers has for one cluster. A host whose record has none is listed without. */
export type Claims = Map<string, Lineup | undefined>;

/** The newest lineup, if all the hosts that have a record are of one cluster. */
export function commonLineup(claims: Claims): Lineup | undefined {
  const [latest, ...older] = [...claims.values()].sort((a, b) => (b?.epoch ?? 0) - (a?.epoch ?? 0));
  return older.every((each) => each?.id === latest?.id) ? latest : undefined;
}

/** Returns the hosts whose record is of the indexed lineup's cluster, be it an old one. */
export async function reconcileLineups(
  scheduler: Scheduler,
  cluster: string,
  claims: Claims,
): Promise<string[]> {
  if (![...claims.values()].some(Boolean)) return [];
  const { value: placed } = await scheduler.index.get(cluster);
  if (!placed) return [];
  // An entry from a copy names one host, which may be the very one that is down.
  const recalled = placed.recalled ? commonLineup(claims) : undefined;
  if (replicaOn(recalled, placed.host)) await noteLineup(scheduler, cluster, recalled, placed.host);
  await noteLineup(scheduler, cluster, claims.get(placed.host), placed.host);
  for (const [host, lineup] of claims) await noteLineup(scheduler, cluster, lineup, host);

  const lineup = await lineupOf(scheduler, cluster);
  if (!lineup) return [];
  const own = [...claims].filter(([, its]) => its?.id === lineup.id);
  // A host that comes back after it was replaced may be unable to reach the others.
  for (const [host, its] of own)
    if (replicaOn(its, host) && !replicaOn(lineup, host))
      askHost(scheduler, host, ['slot-placer', 'follow'], { cluster, lineup }).catch((error) =>
        scheduler.log.warn(
          { cluster, host },
          `it could not be told that it has been replaced: ${messageOf(error)}`,
        ),
      );
  return own.map(([host]) => host);
}
