// A host that is down cannot say which clusters it has. So that their names stay taken when NATS loses the index,
// every scheduler and every host keeps a copy of it on its own disk.

import { isDeepStrictEqual } from 'node:util';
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

function hostsIn(entries: ReadonlyMap<string, Written<Placement>>): IndexCopy['hosts'] {
  return Object.fromEntries(
    [...entries].flatMap(([cluster, { value }]) => (value ? [[cluster, value.host]] : [])),
  );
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

/** Each cluster's host, by the newest copy that has the cluster. */
function rememberedBy(keepers: Keeper[]): Map<string, string> {
  const copies = keepers.flatMap(({ copy }) => copy ?? []).sort((a, b) => a.at.localeCompare(b.at));
  // The hosts' copies that equal the index are all one object, which is gone through once.
  const newestFirst = new Set(copies.reverse().map(({ hosts }) => hosts));
  return new Map([...newestFirst].reverse().flatMap((hosts) => Object.entries(hosts)));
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
  const isInDoubt = ([cluster, remembered]: [string, string]): boolean =>
    entries.has(cluster) ? entries.get(cluster)?.value?.recalled === true : !listed.has(remembered);
  await Promise.all([...rememberedBy(keepers)].filter(isInDoubt).map(reconcile));
}

/** Brings the copies up to date. What the index has only lost, as it may at any moment, stays in them. */
export async function writeCopies(
  { index, log }: Scheduler,
  keepers: Keeper[],
  listed: Listed = new Map(),
): Promise<void> {
  const { entries } = await index.all();
  const lost = [...rememberedBy(keepers)].filter(
    ([cluster, host]) => !entries.has(cluster) && (listed.get(host)?.includes(cluster) ?? true),
  );
  const hosts = { ...hostsIn(entries), ...Object.fromEntries(lost) };
  const kept = new Set(keepers.map(({ copy }) => copy?.hosts));
  const outdated = [...kept].filter((each) => !isDeepStrictEqual(each ?? {}, hosts));
  const stale = keepers.filter(({ copy }) => outdated.includes(copy?.hosts));
  await Promise.all(
    stale.map(({ write }) =>
      write({ at: timestamp(), hosts }).catch((error) =>
        log.warn(`a copy of the index was not written: ${messageOf(error)}`),
      ),
    ),
  );
}
