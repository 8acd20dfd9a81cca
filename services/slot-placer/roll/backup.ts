import type { Findings } from '../../../shared/contract/report.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { redact } from '../../../shared/system/redact.ts';
import { takeBackup } from '../backups/take.ts';
import { needsKeyCopy } from '../keys/plan.ts';
import type { Cluster } from '../lifecycle/cluster.ts';

export async function backUp(cluster: Cluster, context: CallContext): Promise<Findings> {
  const { id, findings, target } = cluster.roll;
  if (findings.backup) return { backup: findings.backup };
  const { path: backup, problem } = await takeBackup(cluster, findings.rotation ? 'keys' : 'roll', context);
  if (problem && target && needsKeyCopy(slotOf(cluster.record), target.spec, findings.rotation))
    throw new BatonError(
      'CheckFailed',
      `the encryption key must first be safe off the host: ${redact(problem)}`,
    );
  cluster.update((record) => {
    if (!findings.rotation) record.lastBackup = backup;
    if (record.roll?.id === id) record.roll.findings.backup = backup;
  });
  return { backup, ...(problem && { warnings: [redact(problem)] }) };
}
