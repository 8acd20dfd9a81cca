import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { bringUp, isExtra, wholeStack } from '../../../shared/control-plane/stack.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { redact } from '../../../shared/system/redact.ts';
import { rewrite } from '../backups/rewrite.ts';
import { sequelOf } from '../keys/restore.ts';
import { trySettling } from '../keys/settle.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { never } from '../lifecycle/task.ts';
import { endRoll } from './end.ts';
import { restartActive } from './restart.ts';

/** Starts the extras, and returns the error of each that did not start. Upkeep goes on trying those. */
async function startExtras(slot: Slot): Promise<string[]> {
  const problems: string[] = [];
  for (const extra of wholeStack(slot.config, slot.record).filter(isExtra))
    await bringUp(slot, [extra], never()).catch((error) => problems.push(redact(messageOf(error))));
  return problems;
}

export async function finishRestore(cluster: Cluster): Promise<void> {
  const { fault, saved, source } = await rewrite(cluster);
  const down = await restartActive(cluster);
  const slot = new Slot(cluster);
  const warnings = down ? [] : [...(await trySettling(slot)), ...(await startExtras(slot))];
  const found = {
    backup: saved,
    ...(!fault && { restored: source, ...sequelOf(slot.config, cluster.roll.id) }),
    ...(warnings.length > 0 && { warnings }),
  };
  endRoll(
    cluster,
    fault?.outcome ?? (down ? 'failed' : 'succeeded'),
    fault?.failure ?? down,
    found,
    (draft) => Object.assign(draft, { restoring: undefined }),
  );
}
