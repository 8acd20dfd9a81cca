import type { Ending } from '../../../shared/contract/host.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';

/** The rolls that have ended, and then the one under way if it has started anything. */
export function historyOf({
  recentRolls,
  roll,
  restoring,
}: ClusterRecord): { id: string; ending?: Ending }[] {
  return [...recentRolls, ...(roll && (roll.stage !== 'claimed' || restoring) ? [{ id: roll.id }] : [])];
}
