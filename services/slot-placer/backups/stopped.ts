import type { BackupInfo } from '../../../shared/contract/backup.ts';
import { hasOwnEtcd } from '../../../shared/contract/cluster.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { ensureMember } from '../../../shared/control-plane/members/start.ts';
import { stopMembers } from '../../../shared/control-plane/members/stop.ts';
import { membersOf } from '../../../shared/control-plane/stack.ts';
import { isReplicated } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { takeBackup } from './take.ts';

/** Stops the store that was started for a backup. Upkeep also calls this, after a crash during that backup. */
export async function closeStore(cluster: Cluster): Promise<void> {
  await stopMembers(cluster, undefined);
  cluster.update((draft) => Object.assign(draft, { storeOpen: undefined }));
}

/** Backs up a cluster that was deleted and kept. Its own store runs for as long as that takes, and no server does. */
export async function backUpStopped(cluster: Cluster, context: CallContext): Promise<BackupInfo> {
  const slot = new Slot(cluster);
  if (isReplicated(cluster.record) && hasOwnEtcd(slot.spec))
    throw new BatonError(
      'NotAllowed',
      `one member of a stopped etcd may lack the last writes: start ${cluster.name} again with \`baton apply\`, and back it up then`,
    );
  cluster.update((draft) =>
    Object.assign(draft, { storeOpen: true, stoppedAt: draft.stoppedAt ?? timestamp() }),
  );
  try {
    for (const member of membersOf(slot.config))
      if (member.data) await ensureMember(slot, member, context.signal);
    return await takeBackup(cluster, 'manual', context);
  } finally {
    await closeStore(cluster);
  }
}
