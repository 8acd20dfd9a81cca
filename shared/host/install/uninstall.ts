import { existsSync, rmSync } from 'node:fs';
import type { AccountOption } from '../../../cli/commands/host/flags.ts';
import { untilInterrupted } from '../../../cli/terminal/arguments.ts';
import { print } from '../../../cli/terminal/output.ts';
import { BatonError } from '../../system/errors.ts';
import { liveRecords } from '../record.ts';
import { exclusively } from '../supervisor/lock.ts';
import { ownLayout } from '../supervisor/owner.ts';
import { processNames } from '../supervisor/processes.ts';
import { stopAll } from '../supervisor/stop.ts';
import { removeUnits } from '../supervisor/units.ts';
import { Journal } from './journal.ts';
import { discard } from './release.ts';

export async function run(options: AccountOption): Promise<void> {
  const layout = await ownLayout();
  const signal = untilInterrupted();
  const { account } = Journal.open(layout, options.account, signal).record;
  await exclusively(layout, async () => {
    const names = liveRecords(layout).map(({ name }) => name);
    if (names.length > 0)
      throw new BatonError('Busy', `this host still has ${names.join(', ')}: \`baton delete\` each first`);
    const journal = Journal.open(layout, account, signal);
    await journal.run('uninstall', {
      stop: () => stopAll(layout, { keepClusters: false }),
      units: () => removeUnits(layout, processNames),
      releases() {
        journal.update({ installedVersion: undefined, previousVersion: undefined });
        for (const link of ['current', 'previous']) rmSync(journal.path(link), { force: true });
        if (existsSync(journal.path('releases'))) discard(journal, 'releases');
      },
    });
    rmSync(journal.path(), { recursive: true });
  });
  print(
    options,
    { account, stateDir: layout.root },
    () => `Baton is uninstalled. The account ${account} and the data in ${layout.root} are kept`,
  );
}
