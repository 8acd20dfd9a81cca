import { Option } from 'commander';
import { withClient } from '../../../shared/client/with-client.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { waveFlags } from '../../terminal/fleet.ts';
import { print } from '../../terminal/output.ts';
import { canaryFlag, forceFlag, nowFlag } from '../../terminal/roll-flags.ts';
import { json, type Verb } from '../../terminal/verb.ts';
import { applyMany, requestFor } from './many.ts';
import { applyOne, differsCode, type Options } from './one.ts';
import { isDirectory, readClusterFiles } from './read.ts';

function checkFlags({ diff, exitCode, prune, selector, detach }: Options): void {
  const rules: [unknown, string][] = [
    [exitCode && !diff, '--exit-code goes only with --diff'],
    [detach && diff, '--diff starts nothing, so it takes no --detach'],
    [
      prune && selector === undefined,
      '--prune needs --selector, which says which clusters these files stand for',
    ],
    [selector !== undefined && !prune, '--selector goes only with --prune'],
  ];
  const [, problem] = rules.find(([broken]) => broken) ?? [];
  if (problem) throw new BatonError('BadRequest', problem);
}

async function run(options: Options): Promise<void> {
  checkFlags(options);
  const files = readClusterFiles(options.file);
  const [only, second] = files;
  // A script gets the same kind of output for a directory, however many files that has.
  if (!only || second || options.prune || options.detach || options.file.some(isDirectory)) {
    const request = requestFor(files, options);
    return withClient((client) => applyMany(client, files, request, options));
  }
  const { data, text, failed, differs } = await withClient((client) => applyOne(client, only.spec, options));
  print(options, data, () => text);
  if (failed) process.exitCode = 1;
  else if (differs && options.exitCode) process.exitCode = differsCode;
}

export const verb: Verb = {
  summary: 'create clusters, or change them by rolls',
  description:
    'Makes each cluster match its file: creates it, starts it again on its kept data, or changes it, by a roll if need be. It returns when the clusters are Ready. Several files are all checked before any is applied, and are then rolled out as a fleet, which goes on if this command ends. A newer file replaces a change that has not started yet.',
  flags: [
    new Option(
      '-f, --file <path...>',
      'A cluster file in YAML or JSON, a directory of such files, or - for standard input. A file may have several YAML documents, and the flag may be repeated.',
    ).makeOptionMandatory(),
    new Option(
      '--diff',
      'Show what would change, or why it would be refused, and change nothing. It fetches the programs, and makes the checks that need no new server.',
    ),
    new Option('--exit-code', `With --diff: exit with ${differsCode} if anything would change.`),
    new Option(
      '--prune',
      'Stop the clusters that match --selector and are in none of the files. Their data is kept.',
    ),
    new Option(
      '-l, --selector <labels>',
      'With --prune: the clusters that these files stand for, such as team=platform.',
    ),
    canaryFlag,
    new Option('--allow-downgrade', 'Allow a lower patch version than the one that serves.'),
    new Option('--repair', 'Roll although the cluster does not answer.'),
    forceFlag,
    nowFlag,
    new Option(
      '--canaries <count>',
      'How many clusters go first. If one of them fails, the fleet roll halts, whatever its budget. The default is 1.',
    ),
    ...waveFlags,
    new Option(
      '-d, --detach',
      'Start a fleet roll, and return once it has been stored, instead of following it.',
    ),
    json,
  ],
  examples: [
    '-f prod.yaml --diff',
    '-f prod.yaml',
    '-f clusters/ --diff --exit-code',
    '-f clusters/ --prune --selector team=platform',
  ],
  run,
};
