// A host that is down cannot say which clusters it has. So that their names stay taken when NATS loses the index,
// every scheduler and every host keeps a copy of it on its own disk.
import type { IndexCopy } from '../../../shared/contract/authority.ts';
import { canonicalJson } from '../../../shared/contract/request-identity.ts';
import type { ServiceInfo } from '../../../shared/contract/status.ts';
import { readIndexCopy, writeIndexCopy } from '../../../shared/host/index-copy.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import type { Scheduler } from '../storage.ts';
import { askHost } from './calls.ts';

/** The clusters of each host that has answered. */
export type Listed = Map<string, string[]>;

interface Keeper {
  copy?: IndexCopy;
  write(copy: IndexCopy): Promise<unknown>;
}

const askOnce = { timeoutMs: 5000, patienceMs: 0 };

/** The copies of this scheduler and of the hosts that answer. One that cannot be read counts as none. */
export async function readCopies(scheduler: Scheduler, services: ServiceInfo[]): Promise<Keeper[]> {
  const { layout, log } = scheduler;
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
          async () => (await askHost(scheduler, host, ['host-authority', 'readIndexCopy'], {}, askOnce)).copy,
          (copy) => askHost(scheduler, host, ['host-authority', 'writeIndexCopy'], copy, askOnce),
        ),
      ),
  ]);
}

/** Each cluster's host, by the newest copy that has the cluster. */
function rememberedBy(keepers: Keeper[]): Map<string, string> {
  const copies = keepers.flatMap(({ copy }) => copy ?? []).sort((a, b) => a.at.localeCompare(b.at));
  return new Map(copies.flatMap(({ hosts }) => Object.entries(hosts)));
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
  await Promise.all([...rememberedBy(keepers)].map(reconcile));
}

/** Brings the copies up to date. What the index has only lost, as it may at any moment, stays in them. */
export async function writeCopies(
  { index, log }: Scheduler,
  keepers: Keeper[],
  listed: Listed = new Map(),
): Promise<void> {
  const remembered = rememberedBy(keepers);
  const entryOf = async (cluster: string): Promise<[string, string][]> => {
    const { value, revision } = await index.get(cluster);
    if (value) return [[cluster, value.host]];
    const host = remembered.get(cluster);
    return host && revision === 0 && (listed.get(host)?.includes(cluster) ?? true) ? [[cluster, host]] : [];
  };
  const names = new Set([...(await index.keys()), ...remembered.keys()]);
  const hosts = Object.fromEntries((await Promise.all([...names].map(entryOf))).flat());
  const stale = keepers.filter(({ copy }) => canonicalJson(copy?.hosts ?? {}) !== canonicalJson(hosts));
  await Promise.all(
    stale.map(({ write }) =>
      write({ at: timestamp(), hosts }).catch((error) =>
        log.warn(`a copy of the index was not written: ${messageOf(error)}`),
      ),
    ),
  );
}
