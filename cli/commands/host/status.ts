import type { InstallStatus, ReleaseStatus } from '../../../shared/contract/authority.ts';
import { readInstall, readRelease } from '../../../shared/host/install-record.ts';
import type { Layout } from '../../../shared/host/layout.ts';
import { localLayout } from '../../terminal/arguments.ts';
import { print, table } from '../../terminal/output.ts';
import type { AccountOption } from './flags.ts';

function describe(
  { account, found, steps }: InstallStatus,
  { current, previous, selfCheck, gc }: ReleaseStatus,
): string {
  if (!found) return `Baton is not installed for ${account}`;
  const unfinished = steps
    .filter(({ phase }) => phase !== 'Done')
    .map(({ name, phase }) => `${name} ${phase}`);
  return table([
    ['account', account],
    ['current', current],
    ['previous', previous],
    ['steps', unfinished.join(', ') || 'all done'],
    [
      'self-check',
      selfCheck && `${selfCheck.version} ${selfCheck.passed ? 'passed' : `failed: ${selfCheck.message}`}`,
    ],
    ['removed', gc && `${[...gc.releases, ...gc.programs].join(', ') || 'nothing'}, at ${gc.at}`],
  ]);
}

export function showInstall(layout: Layout, options: AccountOption): void {
  const [install, release] = [readInstall(layout, options.account), readRelease(layout, options.account)];
  print(options, { install, release }, () => describe(install, release));
}

export async function run(options: AccountOption): Promise<void> {
  showInstall(localLayout(), options);
}
