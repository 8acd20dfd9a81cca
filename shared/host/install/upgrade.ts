import { BatonError, failureOf, messageOf } from '../../system/errors.ts';
import { readRelease } from '../install-record.ts';
import { activation, preflight, undo } from './activate.ts';
import { type Change, changeInstall } from './change.ts';
import { collectGarbage } from './garbage.ts';
import type { Journal } from './journal.ts';
import { newerServer, tryNewNats, upgradeNats } from './nats.ts';
import { type Release, readOwnRelease, storeRelease } from './release.ts';
import { unsupervised } from './unsupervised.ts';

async function upgrade(journal: Journal, release: Release): Promise<void> {
  const { version } = release;
  const { installedVersion: installed, previousVersion } = journal.record;
  if (!installed)
    throw new BatonError('NotInstalled', 'the install was not finished: run `baton host install` again');
  if (installed === version && journal.isComplete && !(await newerServer(journal)))
    return journal.onProgress(`${version} is installed already`);
  try {
    await journal.run(`upgrade to ${version}`, {
      release: () => storeRelease(journal, release),
      preflight: () => preflight(journal, version).then(() => tryNewNats(journal)),
      ...(await activation(journal, version, installed === version ? previousVersion : installed)),
      // This comes after the self-check, so that an upgrade which is undone leaves NATS as it was.
      nats: () => upgradeNats(journal),
      gc: () => collectGarbage(journal),
    });
  } catch (error) {
    if (journal.signal.aborted || journal.record.installedVersion === version) throw error;
    const { code, message } = failureOf(error);
    const untouched = readRelease(journal.layout).current === installed;
    const outcome = untouched
      ? `${installed} runs on`
      : await journal
          .step('undo', () => undo(journal, installed))
          .then(
            () => `The upgrade was undone, and ${installed} runs again`,
            (cause) => `It could not be undone (${messageOf(cause)}): run \`baton host rollback\``,
          );
    throw new BatonError(code, `${message}. ${outcome}`, { cause: error });
  }
}

export function upgradeInstall(options: Change): Promise<void> {
  const release = readOwnRelease();
  return changeInstall(options, (journal) => unsupervised(journal.layout, () => upgrade(journal, release)));
}
