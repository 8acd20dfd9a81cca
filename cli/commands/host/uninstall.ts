import { uninstallHost } from '../../../shared/host/install/uninstall.ts';
import { untilInterrupted } from '../../../shared/system/caller.ts';
import { loadHalt } from '../../services.ts';
import { type AccountOption, account } from '../../terminal/install.ts';
import { print, progress } from '../../terminal/output.ts';
import { json, type Verb } from '../../terminal/verb.ts';

async function run(options: AccountOption): Promise<void> {
  const kept = await uninstallHost(options.account, await loadHalt(), {
    signal: untilInterrupted(),
    onProgress: progress,
  });
  print(
    options,
    kept,
    () => `Baton is uninstalled. The account ${kept.account} and the data in ${kept.stateDir} are kept`,
  );
}

export const verb: Verb = {
  summary: 'remove the install, once the host has no cluster',
  description:
    'Stops Baton and removes its releases and units. It refuses while the host has a cluster. The account and the data are kept.',
  flags: [account, json],
  examples: [''],
  run,
};
