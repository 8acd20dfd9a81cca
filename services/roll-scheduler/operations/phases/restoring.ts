import type { Revival } from '../../../../shared/contract/api.ts';
import { BatonError } from '../../../../shared/system/errors.ts';
import { endAs } from '../moves.ts';
import type { Roll } from '../state.ts';
import { step } from '../step.ts';

/** One command: the host journals a restore, and finishes it alone if need be. */
export const restore = step('restore', 'restoring', ['slot-placer', 'restore'], {
  ask: (roll, permit, { bounds }) => ({
    input: { ...permit, backup: '', ...roll.restore },
    timeoutMs: bounds.fetch + 2 * bounds.backup + bounds.wait,
    bound: 'backup',
  }),
  done: (roll, ending, world) => endAs(roll, ending, undefined, world),
});

/** The roll that restores a running cluster. */
export function restoreOrder(
  id: string,
  requestedBy: string | undefined,
  source: Omit<Revival, 'host'>,
): Pick<Roll, 'request' | 'restore'> {
  const { cluster, backup, keyFile, force, ...rest } = source;
  const [misplaced] = Object.entries(rest).find(([, value]) => value !== undefined) ?? [];
  if (misplaced)
    throw new BatonError(
      'BadRequest',
      `${misplaced} is for a cluster that does not run, and ${cluster} does`,
    );
  return {
    request: { id, kind: 'cluster', repair: true, requestedBy, reason: 'baton restore' },
    restore: { backup, keyFile, force },
  };
}
