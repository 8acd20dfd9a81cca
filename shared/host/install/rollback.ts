import { BatonError } from '../../system/errors.ts';
import { activation, preflight, restoreRelay } from './activate.ts';
import { type Change, changeInstall } from './change.ts';
import { checkRollback } from './downgrade.ts';
import type { Journal } from './journal.ts';
import { unsupervised } from './unsupervised.ts';

const verb = 'roll back to ';

/** The release to go back to. A half-done upgrade has not left the installed one. */
function targetOf({ record, isComplete }: Journal): string | undefined {
  const { operation = '', installedVersion, previousVersion, steps } = record;
  if (operation.startsWith(verb) && !isComplete) return operation.slice(verb.length);
  return isComplete || steps.selfCheck === 'Done' ? previousVersion : installedVersion;
}

async function rollBack(journal: Journal): Promise<void> {
  const { installedVersion, previousVersion } = journal.record;
  const version = targetOf(journal);
  if (!version) throw new BatonError('NotInstalled', 'there is no previous release to go back to');
  await journal.run(`${verb}${version}`, {
    preflight: () => checkRollback(journal, version, () => preflight(journal, version)),
    ...(await activation(
      journal,
      version,
      version === installedVersion ? previousVersion : installedVersion,
      restoreRelay,
    )),
  });
}

export function rollBackInstall(options: Change): Promise<void> {
  return changeInstall(options, (journal) => unsupervised(journal.layout, () => rollBack(journal)));
}
