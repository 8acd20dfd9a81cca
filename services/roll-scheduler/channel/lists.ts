// Each host has its own list of versions, since each has its own source of programs.

import { discover } from '../../../shared/bus/discovery.ts';
import type { apiVerbs } from '../../../shared/contract/api.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { parseTarget } from '../../../shared/contract/fleet.ts';
import type { CallContext, InputOf } from '../../../shared/contract/verbs.ts';
import { isMinor } from '../../../shared/contract/version.ts';
import type { ListedDistribution, VersionList } from '../../../shared/contract/version-list.ts';
import {
  listedDistribution,
  requireListed,
  requireNewest,
  warningOf,
} from '../../../shared/contract/version-list.ts';
import { listFetchMs } from '../../../shared/host/versions.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { askHost, fetchOptions } from '../hosts/calls.ts';
import { hostsAmong } from '../hosts/census.ts';
import { hostNamed, listHosts } from '../hosts/placement.ts';
import type { Scheduler } from '../storage.ts';

export function listOn(
  scheduler: Scheduler,
  host: string,
  distribution: ListedDistribution,
  maxAgeMs: number | undefined,
  context?: Partial<CallContext>,
): Promise<VersionList> {
  const options = { ...fetchOptions(scheduler, context), timeoutMs: 2 * listFetchMs, bound: undefined };
  return askHost(scheduler, host, ['slot-placer', 'versions'], { distribution, maxAgeMs }, options);
}

async function firstHost({ bus }: Scheduler): Promise<string> {
  // On a loaded machine the first window can be too short.
  for (const windowMs of [250, 1500]) {
    const [host] = hostsAmong(await discover(bus, windowMs)).sort();
    if (host) return host;
  }
  throw new BatonError('NotRunning', 'no host answers: run `baton up` on one');
}

export async function versions(
  scheduler: Scheduler,
  { host, distribution, fetch }: InputOf<typeof apiVerbs.versions>,
  context: CallContext,
): Promise<VersionList> {
  if (host) hostNamed(await listHosts(scheduler, discover(scheduler.bus)), host);
  return listOn(
    scheduler,
    host ?? (await firstHost(scheduler)),
    distribution,
    fetch ? 0 : undefined,
    context,
  );
}

/** A fleet's targets, with the newest patch in place of each minor. The first of the clusters' hosts looks it up. */
export async function withNewestPatches(
  scheduler: Scheduler,
  targets: string[],
  clusters: { host: string; spec: ClusterSpec }[],
  context: CallContext,
): Promise<string[]> {
  async function resolve(text: string): Promise<string[]> {
    const target = parseTarget(text);
    if (!target || !isMinor(target.version)) return [text];
    const { version: minor } = target;
    // A minor alone is one of Kubernetes and of k3s alike.
    const isNamed = text.startsWith(target.distribution);
    const resolved: string[] = [];
    for (const distribution of isNamed
      ? [requireListed(target.distribution, minor)]
      : listedDistribution.options) {
      const host = clusters.find(({ spec }) => spec.distribution === distribution)?.host;
      if (!host) continue;
      const list = await listOn(scheduler, host, distribution, 0, context);
      const warning = warningOf(list);
      if (warning) context.note(`warning: ${warning}`);
      resolved.push(text.replace(/[^=]*$/, requireNewest(list, minor)));
    }
    return resolved;
  }
  return (await Promise.all(targets.map(resolve))).flat();
}
