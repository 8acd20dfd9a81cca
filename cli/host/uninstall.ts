import { existsSync, rmSync } from 'node:fs';
import { liveRecords } from '../../shared/host/record.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { untilInterrupted } from '../context.ts';
import { exclusively } from '../local/lock.ts';
import { ownLayout } from '../local/owner.ts';
import { processNames } from '../local/processes.ts';
import { stopAll } from '../local/stop.ts';
import { removeUnits } from '../local/units.ts';
import { print } from '../output.ts';
import { Journal } from './journal.ts';
import type { AccountOption } from './options.ts';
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
