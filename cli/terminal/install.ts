import { Option } from 'commander';
import type { InstallStatus, ReleaseStatus } from '../../shared/contract/authority.ts';
import { durationMs } from '../../shared/contract/duration.ts';
import { duration } from '../../shared/contract/fields.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import type { Change } from '../../shared/host/install/change.ts';
import { readInstall, readRelease } from '../../shared/host/install-record.ts';
import { type Layout, localLayout } from '../../shared/host/layout.ts';
import { untilInterrupted } from '../../shared/system/caller.ts';
import { type JsonOption, print, progress, table } from './output.ts';
import { json } from './verb.ts';

export interface AccountOption extends JsonOption {
  account?: string;
}

export const account = new Option(
  '--account <name>',
  'The account that runs Baton. By default it is the account that uses the state directory; if none does, it is yours, or `baton` for root.',
);

export const changeFlags = [
  account,
  json,
  new Option(
    '--wait <duration>',
    "How long to wait for the host's running rolls to end. If they have not ended by then, nothing is changed.",
  ).default('1h'),
];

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

/** The `run` of a verb that changes the install, and then shows it. */
export function changing<Flags>(change: (options: Flags & Change) => Promise<void>) {
  return async (options: Flags & AccountOption & { wait: string }): Promise<void> => {
    const boundMs = durationMs(parseInput(duration, options.wait, 'BadRequest'));
    // An install changes the working directory, and the state directory may be named relative to the present one.
    const layout = localLayout();
    await change({ ...options, boundMs, signal: untilInterrupted(), onProgress: progress });
    showInstall(layout, options);
  };
}
