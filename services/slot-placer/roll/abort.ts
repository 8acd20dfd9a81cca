import { casualty } from '../../../shared/control-plane/members/guard.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { servingMembers } from '../../../shared/control-plane/stack.ts';
import { type Failure, messageOf } from '../../../shared/system/errors.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { finishRoll } from './finish.ts';
import { turnBack } from './undo.ts';

/** Undoes a committed roll for the scheduler's reason, or for a better one if the new slot has died. */
export async function undoCommitted(cluster: Cluster, failure: Failure): Promise<void> {
  if (cluster.roll.stage !== 'committed') return;
  const slot = new Slot(cluster);
  const dead = casualty(slot, servingMembers(slot.config));
  await (dead
    ? turnBack(cluster, 'rolledBack', { code: dead.code, message: dead.message })
    : turnBack(cluster, 'aborted', failure));
}

/** Undoes an uncommitted roll that is only waiting for its scheduler, so that the urgent roll `id` can go first. */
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

/** Whether the host should end the roll itself, rather than wait for a scheduler. */
export function isAbandoned(cluster: Cluster): boolean {
  const { bounds } = cluster.host.config;
  const silentMs = performance.now() - cluster.heardAt;
  const slot = new Slot(cluster);
  if (cluster.record.restoring) return true;
  switch (cluster.record.roll?.stage) {
    case undefined:
    case 'claimed':
      return false;
    case 'placing':
    case 'placed':
      return silentMs > bounds.undoAlone;
    case 'committed':
      return silentMs > bounds.finishAlone || casualty(slot, servingMembers(slot.config)) !== undefined;
    default:
      return true;
  }
}
