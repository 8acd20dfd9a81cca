// A host that is down cannot say which clusters it has. So that their names stay taken when NATS loses the index,
// every scheduler and every host keeps a copy of it on its own disk.

import type { Written } from '../../../shared/bus/bucket.ts';
import type { IndexCopy } from '../../../shared/contract/authority.ts';
import type { ServiceInfo } from '../../../shared/contract/status.ts';
import { digestOfHosts, readIndexCopy, writeIndexCopy } from '../../../shared/host/index-copy.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import type { Placement, Scheduler } from '../storage.ts';
import { askHost } from './calls.ts';

/** The clusters of each host that has answered. */
export type Listed = Map<string, string[]>;

interface Keeper {
  copy?: IndexCopy;
  write(copy: IndexCopy): Promise<unknown>;
}

const askOnce = { timeoutMs: 5000, patienceMs: 0 };

const asCopied = new WeakMap<object, IndexCopy['hosts']>();

/** The index as a copy has it. That is the same object for as long as the index does not change. */
function hostsIn(entries: ReadonlyMap<string, Written<Placement>>): IndexCopy['hosts'] {
  const hosts =
    asCopied.get(entries) ??
    Object.fromEntries([...entries.values()].flatMap(({ key, value }) => (value ? [[key, value.host]] : [])));
  asCopied.set(entries, hosts);
  return hosts;
}

/** The copies of this scheduler and of the hosts that answer. One that cannot be read counts as none. */
export async function readCopies(scheduler: Scheduler, services: ServiceInfo[]): Promise<Keeper[]> {
  const { index, layout, log } = scheduler;
  const hosts = hostsIn((await index.all()).entries);
  const unless = digestOfHosts(hosts);
  async function readOn(host: string): Promise<IndexCopy | undefined> {
    const { copy, sameAt } = await askHost(
      scheduler,
      host,
      ['host-authority', 'readIndexCopy'],
      { unless },
      askOnce,
    );
    return sameAt === undefined ? copy : { at: sameAt, hosts };
  }
  const keeper = async (
    read: () => Promise<IndexCopy | undefined>,
    write: Keeper['write'],
  ): Promise<Keeper> => ({
    copy: await read().catch(
      (error) => void log.warn(`a copy of the index cannot be read: ${messageOf(error)}`),
    ),
    write,
  });
  return Promise.all([
    keeper(
      async () => readIndexCopy(layout, 'roll-scheduler'),
      async (copy) => writeIndexCopy(layout, 'roll-scheduler', copy),
    ),
    ...services
      .filter(({ name }) => name === 'host-authority')
      .map(({ host }) =>
        keeper(
          () => readOn(host),
          (copy) => askHost(scheduler, host, ['host-authority', 'writeIndexCopy'], copy, askOnce),
        ),
      ),
  ]);
}

/** The host of each `chosen` cluster, by the newest copy that has the cluster. */
function rememberedBy(keepers: Keeper[], chosen: (cluster: string) => boolean): [string, string][] {
  const copies = keepers.flatMap(({ copy }) => copy ?? []).sort((a, b) => a.at.localeCompare(b.at));
  // Most copies are alike, and only the newest of those counts.
  const differing = new Map(copies.reverse().map(({ hosts }) => [digestOfHosts(hosts), hosts]));
  const remembered = new Map<string, string>();
  for (const hosts of differing.values())
    for (const cluster of Object.keys(hosts).filter(chosen))
      if (!remembered.has(cluster)) remembered.set(cluster, hosts[cluster] as string);
  return [...remembered];
}

/** Puts back the lost entries of the hosts that are silent, and lets each host that answers confirm or deny its own. */
export async function recall({ index, log }: Scheduler, keepers: Keeper[], listed: Listed): Promise<void> {
  const reconcile = async ([cluster, remembered]: [string, string]): Promise<void> => {
    const { value, revision } = await index.get(cluster);
    // An entry that was deleted leaves a revision behind. One that was lost leaves none.
    if (
      revision === 0 &&
      !listed.has(remembered) &&
      (await index.swap(cluster, 0, { host: remembered, recalled: true }))
    )
      log.warn({ cluster, host: remembered }, 'the index lacked it, and has it again from a copy');
    const has = value?.recalled && listed.get(value.host)?.includes(cluster);
    if (value?.recalled && has) await index.swap(cluster, revision, { host: value.host });
    else if (value?.recalled && has === false) await index.delete(cluster);
  };
  const { entries } = await index.all();
  const isInDoubt = (cluster: string): boolean =>
    !entries.has(cluster) || entries.get(cluster)?.value?.recalled === true;
  await Promise.all(rememberedBy(keepers, isInDoubt).map(reconcile));
}

/** Brings the copies up to date. What the index has only lost, as it may at any moment, stays in them. */
export async function writeCopies(
  { index, log }: Scheduler,
  keepers: Keeper[],
  listed: Listed = new Map(),
): Promise<void> {
  const { entries } = await index.all();
  const lost = rememberedBy(keepers, (cluster) => !entries.has(cluster)).filter(
    ([cluster, host]) => listed.get(host)?.includes(cluster) ?? true,
  );
  const hosts = lost.length > 0 ? { ...hostsIn(entries), ...Object.fromEntries(lost) } : hostsIn(entries);
  const stale = keepers.filter(({ copy }) => digestOfHosts(copy?.hosts ?? {}) !== digestOfHosts(hosts));
  await Promise.all(
    stale.map(({ write }) =>
      write({ at: timestamp(), hosts }).catch((error) =>
        log.warn(`a copy of the index was not written: ${messageOf(error)}`),
      ),
    ),
  );
}
