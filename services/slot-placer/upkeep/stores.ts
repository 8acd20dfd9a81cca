import { existsSync } from 'node:fs';
import { serverOf } from '../../../shared/host/record.ts';
import type { Cluster } from '../cluster.ts';
import { idFile, requireOwnStore } from '../identity.ts';
import { Site } from '../members/member.ts';
import { recorded } from '../members/start.ts';
import { storeOf } from '../stores/index.ts';

/** The fence at which each cluster's mark was last brought up to date. Every roll raises the fence. */
const markedAt = new WeakMap<Cluster, number>();

/** Looks after the store of a running cluster. Its server may be down, as it can be because the store is full. */
export async function tendStore(cluster: Cluster, signal: AbortSignal): Promise<void> {
  const site = new Site(cluster);
  const store = storeOf(site.spec);
  for (const member of store.members(site.spec))
    if (cluster.isServing(recorded(site, member))) await member.upkeep?.(site, signal);

  // If an earlier release started the server, its store is marked now, while it is known to be the right one.
  const { fence, roll } = cluster.record;
  if (roll || markedAt.get(cluster) === fence || !cluster.isServing(serverOf(cluster.record))) return;
  await requireOwnStore(new Site(cluster), store, signal);
  if (existsSync(site.pki(idFile))) markedAt.set(cluster, fence);
}
