import { type ChangeOptions, waitBound } from '../../../cli/commands/host/flags.ts';
import { showInstall } from '../../../cli/commands/host/status.ts';
import { untilInterrupted } from '../../../cli/terminal/arguments.ts';
import { exclusively } from '../supervisor/lock.ts';
import { ownLayout } from '../supervisor/owner.ts';
import { Journal } from './journal.ts';
import { betweenRolls } from './quiet.ts';

/** Changes an install as its account, alone and between rolls, and then shows it. */
export async function changeInstall(
  options: ChangeOptions,
  change: (journal: Journal) => Promise<void>,
): Promise<void> {
  const boundMs = waitBound(options);
  const layout = await ownLayout();
  const signal = untilInterrupted();
  const open = (): Journal => Journal.open(layout, options.account, signal);
  // Before the lock, which would make a state directory where there is none.
  open();
  await exclusively(layout, () => betweenRolls(layout, boundMs, signal, () => change(open())));
  showInstall(layout, options);
}
