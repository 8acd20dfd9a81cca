import { Argument, Option } from 'commander';
import { withClient } from '../../shared/client/with-client.ts';
import { apiVerbs } from '../../shared/contract/api.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import type { Support } from '../../shared/contract/support.ts';
import type { ListedDistribution, VersionList } from '../../shared/contract/version-list.ts';
import { warningOf } from '../../shared/contract/version-list.ts';
import { readHostConfig } from '../../shared/host/config.ts';
import { ownLayout } from '../../shared/host/supervisor/owner.ts';
import { hostTools } from '../../shared/host/tools.ts';
import { listVersions } from '../../shared/host/versions.ts';
import { BatonError, hasCode } from '../../shared/system/errors.ts';
import { toolNamed } from '../../shared/tools/index.ts';
import type { JsonOption } from '../terminal/output.ts';
import { print, progress, table } from '../terminal/output.ts';
import { json, type Verb } from '../terminal/verb.ts';

type Flags = JsonOption & { host?: string; local?: boolean; all?: boolean };

const sources = { releases: "the makers' releases", mirror: 'its mirror', packages: 'the source `packages`' };

function describeSupport({ supported, supportedUntil }: Support): string {
  if (supported === undefined) return 'unknown to this Baton';
  if (supported) return `until ${supportedUntil}`;
  return supportedUntil ? `ended on ${supportedUntil}` : 'ended';
}

function describe(list: VersionList, all: boolean | undefined): string {
  const { host, distribution, source, fetchedAt, minors } = list;
  const shown = minors.filter(
    (each) => all || each.supported !== false || each.supportedUntil || each.atHand.length > 0,
  );
  const rows = shown.map((each) => [
    each.minor,
    each.newest,
    describeSupport(each),
    each.atHand.join(', ') || undefined,
  ]);
  const warning = warningOf(list);
  const notes = [
    fetchedAt && `Host ${host} fetched this list from ${sources[source]} at ${fetchedAt}.`,
    shown.length < minors.length && '--all also shows the minors that are long out of support.',
    warning && `warning: ${warning}`,
  ];
  return [
    rows.length > 0
      ? table([['MINOR', 'NEWEST', 'SUPPORT', 'AT HAND'], ...rows])
      : `No version of ${distribution} is known.`,
    notes.filter(Boolean).join('\n'),
  ].join('\n\n');
}

async function listHere(distribution: ListedDistribution): Promise<VersionList> {
  const layout = await ownLayout();
  const config = readHostConfig(layout);
  return listVersions({ layout, config, tools: hostTools(config) }, distribution, 0);
}

async function run(name: string | undefined, { host, local, ...flags }: Flags): Promise<void> {
  if (local && host) throw new BatonError('BadRequest', '--local works on this host, so it takes no --host');
  const distribution = name && (toolNamed(name) ?? name);
  const input = parseInput(apiVerbs.versions.input, { distribution, host }, 'BadRequest');
  const list = local
    ? await listHere(input.distribution)
    : await withClient((client) => client.ask('versions', input)).catch((error) => {
        if (host || !hasCode(error, 'NotRunning')) throw error;
        progress("Baton does not answer, so this is this machine's own list.");
        return listHere(input.distribution);
      });
  print(flags, list, () => describe(list, flags.all));
  if (list.problem) process.exitCode = 1;
}

export const verb: Verb = {
  summary: 'list the newest patch of each minor, and the end of its support',
  description:
    "Has a host fetch its list of versions, and shows the newest patch of each minor, the end of its support, and the patches that the host already has. If the list cannot be fetched, it shows the last one as old, and exits with 1. If Baton does not run, it shows this machine's own list.",
  arguments: [new Argument('[distribution]', 'kubernetes or k3s. The default is kubernetes.')],
  flags: [
    new Option('--host <name>', 'The host whose list to show. By default it is the first by name.'),
    new Option('--local', "Show this machine's own list. This needs no NATS."),
    new Option('--all', 'Also show the minors that are long out of support.'),
    json,
  ],
  examples: ['', 'k3s --host north'],
  run,
};
