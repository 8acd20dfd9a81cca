import { otherSlot } from '../../../shared/contract/fields.ts';
import type { Ending, Grant, Permit } from '../../../shared/contract/host.ts';
import { isBetweenFormats } from '../../../shared/host/downgrade.ts';
import { findProcess, marks } from '../../../shared/host/processes.ts';
import { checkFence, requireServing } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { isSteady } from '../backups/take.ts';
import type { Cluster } from '../lifecycle/cluster.ts';

export function endingOf({ record }: Cluster, id: string): Ending | undefined {
  return record.recentRolls.find((each) => each.id === id)?.ending;
}

/**
 * Gives a roll to the scheduler that asks, under a new fencing number: whoever held it before can
 * do nothing more.
 */
export function claim(cluster: Cluster, id: string, requestDigest?: string): Grant {
  const { roll, recentRolls, activeSlot, fence } = requireServing(cluster.record);
  const ending = endingOf(cluster, id);
  // A later roll has changed the cluster since, so this roll gets no fence with which to watch it.
  if (ending && (roll ?? recentRolls.at(-1))?.id !== id) return { known: true, ending };
  if (roll && roll.id !== id) {
    // A roll that has started nothing gives way: it has yielded to a repair, or NATS has lost it.
    if (!isSteady(cluster.record)) throw new BatonError('Busy', `the host is still in roll ${roll.id}`);
    void cluster.commands.cancel(`roll ${id} went first`);
  }
  const resumed = roll?.id === id;
  const { layout } = cluster.host;
  if (!resumed && !ending && (findProcess(layout, marks.upgrading) || isBetweenFormats(layout)))
    throw new BatonError('Busy', 'Baton is being upgraded on the host');
  cluster.heardAt = performance.now();
  cluster.update((draft) => {
    draft.fence = fence + 1;
    if (!resumed && !ending) {
      draft.roll = {
        id,
        from: activeSlot,
        to: otherSlot(activeSlot),
        stage: 'claimed',
        findings: {},
        holdersStoppedAt: {},
      };
    }
    // If NATS loses the roll, this tells a repeat of its request from another request with its id.
    if (requestDigest && draft.roll && !draft.roll.target && !draft.restoring)
      draft.roll.findings.requestDigest = requestDigest;
  });
  return { fence: fence + 1, known: ending !== undefined || (resumed && roll.target !== undefined), ending };
}

/** Runs one step of a roll in its turn, if its permit is still the latest when that turn comes. */
export async function runStep<T>(
  cluster: Cluster,
  permit: Permit,
  step: (cancelled: AbortSignal) => Promise<T>,
): Promise<T> {
  checkFence(cluster.record, permit);
  return cluster.commands.run(async (cancelled) => {
    checkFence(cluster.record, permit);
    try {
      return await step(cancelled);
    } finally {
      cluster.heardAt = performance.now();
    }
  });
}
