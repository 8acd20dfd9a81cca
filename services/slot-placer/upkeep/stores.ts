import { existsSync } from 'node:fs';
import { serverOf } from '../../../shared/host/record.ts';
import type { Cluster } from '../cluster.ts';
import { idFile, requireOwnStore } from '../identity.ts';
import { Site } from '../members/member.ts';
import { recorded } from '../members/start.ts';
import { storeOf } from '../stores/index.ts';

/** Looks after the store of a running cluster. Its server may be down, as it can be because the store is full. */
export async function tendStore(cluster: Cluster, signal: AbortSignal): Promise<void> {
  const site = new Site(cluster);
  const store = storeOf(site.spec);
  for (const member of store.members(site.spec))
    if (cluster.isServing(recorded(site, member))) await member.upkeep?.(site, signal);
  // An earlier release started this server. Its store is marked now, while it is known to be the right one.
  if (!existsSync(site.pki(idFile)) && cluster.isServing(serverOf(cluster.record)))
    await requireOwnStore(site, store, signal);
}
