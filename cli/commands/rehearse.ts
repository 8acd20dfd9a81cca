import { Option } from 'commander';
import { withClient } from '../../shared/client/with-client.ts';
import { apiVerbs } from '../../shared/contract/api.ts';
import type { Rehearsal, RestoreRehearsal } from '../../shared/contract/check.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { clusterName } from '../terminal/arguments.ts';
import { print, progress, table } from '../terminal/output.ts';
import type { RollFlags } from '../terminal/request.ts';
import { kineFlag, reversibleFlags, toFlag } from '../terminal/roll-flags.ts';
import { clusterArgument, json, type Verb } from '../terminal/verb.ts';

function describe(found: Rehearsal): string {
  const { cluster, fromVersion, toVersion, resources, objects, seconds } = found;
  const each = (label: string, values: string[]): string[][] => values.map((value) => [`  ${label}`, value]);
  const some = (label: string, { count, examples }: Rehearsal['added']): string[][] =>
    each(label, count > examples.length ? [...examples, `and ${count - examples.length} more`] : examples);
  return [
    `rehearsal of ${cluster}, ${fromVersion} -> ${toVersion}: ${found.passed ? 'passed' : 'failed'}`,
    table([
      ['  listed', `${objects} objects of ${resources} resources`],
      [
        '  took',
        `${seconds.total.toFixed(1)}s: ${seconds.copy.toFixed(1)}s to copy; the target ${seconds.start.toFixed(1)}s to start, ${seconds.list.toFixed(1)}s to list`,
      ],
      ...found.unreadable.map(({ resource, error, before }) => [
        before ? '  neither can list' : '  cannot list',
        `${resource}: ${error}`,
      ]),
      ...each('no longer served', found.stranded),
      ...each('API removed', found.apisRemoved),
      ...each('API added', found.apisAdded),
      ...some('removed', found.removed),
      ...some('changed', found.changed),
      ...some('added', found.added),
    ]),
  ].join('\n');
}

function describeRestore({
  cluster,
  backup,
  version,
  passed,
  listed,
  unreadable,
  seconds,
}: RestoreRehearsal): string {
  return [
    `rehearsal of a restore of ${cluster}: ${passed ? 'passed' : 'failed'}`,
    table([
      ['  backup', backup],
      listed
        ? ['  listed', `${listed.objects} objects of ${listed.resources} resources, with ${version}`]
        : ['  loaded', `the data is that of ${cluster}; its server cannot be started on a copy`],
      ['  took', `${seconds.toFixed(1)}s`],
      ...unreadable.map(({ resource, error, needsWebhook }) => [
        needsWebhook ? '  not checked' : '  cannot list',
        `${resource}: ${error}`,
      ]),
    ]),
  ].join('\n');
}

type Flags = RollFlags & { from?: string; keyFile?: string };

async function rehearseRestore(name: string, { json, from, keyFile, ...others }: Flags): Promise<void> {
  const [misplaced] = Object.keys(others);
  if (misplaced)
    throw new BatonError(
      'BadRequest',
      `--from restores the backup's own version, so it takes no --${misplaced}`,
    );
  const input = parseInput(
    apiVerbs.rehearseRestore.input,
    { cluster: clusterName(name), backup: from, keyFile },
    'BadRequest',
  );
  const found = await withClient((client) => client.ask('rehearseRestore', input, progress));
  print({ json }, found, () => describeRestore(found));
  if (!found.passed) process.exitCode = 1;
}

async function run(name: string, options: Flags): Promise<void> {
  if (options.from !== undefined) return rehearseRestore(name, options);
  const { json, to, keyFile, ...flags } = options;
  if (keyFile) throw new BatonError('BadRequest', '--key-file opens a backup, so it needs --from');
  const input = parseInput(
    apiVerbs.rehearse.input,
    { ...flags, cluster: clusterName(name), version: to },
    'BadRequest',
  );
  const found = await withClient((client) => client.ask('rehearse', input, progress));
  print({ json }, found, () => describe(found));
  if (!found.passed) process.exitCode = 1;
}

export const verb: Verb = {
  summary: 'start the target on a private copy of the data, and compare',
  description:
    "Starts the target version on a private copy of the cluster's data, and shows what it cannot read or would change. The cluster itself is not changed. It exits with 1 if the rehearsal fails.",
  arguments: [clusterArgument],
  flags: [
    toFlag,
    ...reversibleFlags,
    new Option('--finalize', 'Rehearse the end of an emulation.'),
    new Option('--from <backup>', 'Prove that this backup restores, instead of rehearsing a roll.'),
    new Option('--key-file <path>', 'With --from: the age key that opens the backup, as a path on the host.'),
    kineFlag,
    json,
  ],
  examples: ['prod --to v1.37.3'],
  run,
};
