import type { Caller } from '../../system/caller.ts';
import { exclusively } from '../supervisor/lock.ts';
import { ownLayout } from '../supervisor/owner.ts';
import { Journal } from './journal.ts';
import { betweenRolls } from './quiet.ts';

/** A request to change an install. */
export interface Change extends Caller {
  account?: string;
  /** How long to wait for the host's rolls to end. */
  boundMs: number;
}

/** Changes an install as its account, alone and between rolls. */
export async function changeInstall(
  options: Change,
  change: (journal: Journal) => Promise<void>,
): Promise<void> {
  const layout = await ownLayout();
  const open = (): Journal => Journal.open(layout, options.account, options);
  // This refuses a host without an install, before the lock would make a state directory there.
  open();
  await exclusively(layout, () => betweenRolls(layout, options, () => change(open())));
}
