import { casualty } from '../../../shared/control-plane/members/guard.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { servingMembers } from '../../../shared/control-plane/stack.ts';
import { type Failure, messageOf } from '../../../shared/system/errors.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { finishRoll, turnBack } from './finish.ts';

/** Undoes a committed roll for the scheduler's reason, or for a better one if the new slot has died. */
export async function undoCommitted(cluster: Cluster, failure: Failure): Promise<void> {
  if (cluster.roll.stage !== 'committed') return;
  const slot = new Slot(cluster);
  const dead = casualty(slot, servingMembers(slot.config));
  await (dead
    ? turnBack(cluster, 'rolledBack', { code: dead.code, message: dead.message })
    : turnBack(cluster, 'aborted', failure));
}

/** Undoes a roll that only waits for its scheduler, for one that cannot wait. */
export function displaceRoll(cluster: Cluster, id: string): void {
  const { roll } = cluster.record;
  if (cluster.commands.busy || roll?.id === id || !(roll?.stage === 'placing' || roll?.stage === 'placed'))
    return;
  cluster.commands
    .run(() => finishRoll(cluster, { code: 'Cancelled', message: `roll ${id} went first` }))
    .catch((error) =>
      cluster.host.log.error({ cluster: cluster.name }, `could not end its roll: ${messageOf(error)}`),
    );
}
