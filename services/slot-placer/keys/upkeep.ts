import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { forgetExpired } from '../../../shared/host/credentials.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { redact } from '../../../shared/system/redact.ts';
import { bounded } from '../../../shared/system/time.ts';
import { requireRoom } from '../backups/schedule.ts';
import { takeBackup } from '../backups/take.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import type { Pace } from '../upkeep/pace.ts';
import { settleKeys } from './settle.ts';

const forgetEveryMs = 24 * 3.6e6;
const backUpAgainMs = 10 * 60_000;
const never = Number.NEGATIVE_INFINITY;

/** The fence at which each cluster was last settled. Every roll and every restore raises the fence. */
const settledAt = new WeakMap<Cluster, number>();

/** A restore on another host learns from this backup what it must not bring back. */
async function backUpKeys(cluster: Cluster): Promise<void> {
  await bounded(
    'the backup, which bounds.backup limits,',
    cluster.host.config.bounds.backup,
    async (signal) => {
      await requireRoom(new Slot(cluster));
      await takeBackup(cluster, 'keys', { signal, note() {} });
    },
  ).catch((error) => {
    const { state, roll } = cluster.record;
    if (state !== 'running' || roll) return;
    const problem = redact(`no backup has the latest change of keys or credentials: ${messageOf(error)}`);
    cluster.update((draft) => Object.assign(draft, { backups: { ...draft.backups, problem } }));
    throw error;
  });
}

/** For a cluster whose members all serve. */
export function tendKeys(cluster: Cluster, { attempt, isDue }: Pace): void {
  const { name, host, record } = cluster;
  const { fence, roll, backups } = record;
  if (roll && roll.stage !== 'claimed') return;
  if (settledAt.get(cluster) !== fence)
    attempt(
      name,
      'fit its objects to its keys',
      () => settleKeys(new Slot(cluster)).then(() => settledAt.set(cluster, fence)),
      { onlyFailures: true },
    );
  if (isDue(`${name} credentials`, forgetEveryMs, never))
    attempt(name, 'forget its expired credentials', async () => forgetExpired(host.layout, name));
  const changedAt = backups?.keysChangedAt;
  if (changedAt && !cluster.backups.busy && isDue(`${name} keys ${changedAt} ${fence}`, backUpAgainMs, never))
    backUpKeys(cluster).catch((error) => host.log.error({ cluster: name }, messageOf(error)));
}
