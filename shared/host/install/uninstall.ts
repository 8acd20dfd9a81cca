import { existsSync, rmSync } from 'node:fs';
import type { Caller } from '../../system/caller.ts';
import { BatonError } from '../../system/errors.ts';
import { liveRecords } from '../record.ts';
import { exclusively } from '../supervisor/lock.ts';
import { ownLayout } from '../supervisor/owner.ts';
import { processNames } from '../supervisor/processes.ts';
import { type HaltClusters, stopAll } from '../supervisor/stop.ts';
import { removeUnits } from '../supervisor/units.ts';
import { Journal } from './journal.ts';
import { discard } from './release.ts';

export async function uninstallHost(
  named: string | undefined,
  halt: HaltClusters,
  caller: Caller,
): Promise<{ account: string; stateDir: string }> {
  const layout = await ownLayout();
  const { account } = Journal.open(layout, named, caller).record;
  await exclusively(layout, async () => {
    const names = liveRecords(layout).map(({ name }) => name);
    if (names.length > 0)
      throw new BatonError('Busy', `this host still has ${names.join(', ')}: \`baton delete\` each first`);
    const journal = Journal.open(layout, account, caller);
    await journal.run('uninstall', {
      stop: () => stopAll(layout, halt),
      units: () => removeUnits(layout, processNames),
      releases() {
        journal.update({ installedVersion: undefined, previousVersion: undefined });
        for (const link of ['current', 'previous']) rmSync(journal.path(link), { force: true });
        if (existsSync(journal.path('releases'))) discard(journal, 'releases');
      },
    });
    rmSync(journal.path(), { recursive: true });
  });
  return { account, stateDir: layout.root };
}
