import type { BackupInfo } from '../../../shared/contract/backup.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { timestamp } from '../../../shared/time.ts';
import type { Cluster } from '../cluster.ts';
import { Site } from '../members/member.ts';
import { ensureMember } from '../members/start.ts';
import { stopMembers } from '../members/stop.ts';
import { membersOf } from '../stack.ts';
import { takeBackup } from './take.ts';

/** Also after a crash in the middle of such a backup. */
export async function closeStore(cluster: Cluster): Promise<void> {
  await stopMembers(cluster, undefined);
  cluster.update((draft) => Object.assign(draft, { storeOpen: undefined }));
}

/** Backs up a cluster that was deleted and kept. Its own store runs for as long as that takes, and no server does. */
export async function backUpStopped(cluster: Cluster, context: CallContext): Promise<BackupInfo> {
  const site = new Site(cluster);
  cluster.update((draft) =>
    Object.assign(draft, { storeOpen: true, stoppedAt: draft.stoppedAt ?? timestamp() }),
  );
  try {
    for (const member of membersOf(site.recipe))
      if (member.data) await ensureMember(site, member, context.signal);
    return await takeBackup(cluster, 'manual', context);
  } finally {
    await closeStore(cluster);
  }
}
