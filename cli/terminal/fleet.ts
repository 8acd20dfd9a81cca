import { type Command, Option } from 'commander';
import type { Client } from '../../shared/client/client.ts';
import { withClient } from '../../shared/client/with-client.ts';
import { apiVerbs } from '../../shared/contract/api.ts';
import type { FleetMember, FleetSummary } from '../../shared/contract/fleet.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { counted } from '../../shared/contract/words.ts';
import { untilInterrupted, userName } from '../../shared/system/caller.ts';
import { BatonError, hasCode } from '../../shared/system/errors.ts';
import { sleep } from '../../shared/system/time.ts';
import { type JsonOption, print, progress, table } from './output.ts';

const lookMs = 1000;

export const waveFlags = [
  new Option('--wave-size <count>', 'How many clusters are in each later wave. The default is 5.'),
  new Option('--max-parallel <count>', 'How many clusters roll at once. The default is 5.'),
  new Option('--max-per-host <count>', 'How many clusters roll at once on one host. The default is 1.'),
  new Option(
    '--soak <duration>',
    'How long a wave must stay Ready before the next one starts. The default is 1m.',
  ),
  new Option(
    '--failure-budget <count>',
    'How many clusters may fail before the fleet roll halts. The default is 0.',
  ),
];

/** Flags are text. One that is no count stays text, so that the schema's error can quote it. */
export function countsIn(flags: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(flags).map(([name, value]) => [name, /^\d+$/.test(String(value)) ? Number(value) : value]),
  );
}

function describeWork({ action, fromVersion, toVersion }: FleetMember): string {
  return !action || fromVersion !== toVersion ? `${fromVersion} -> ${toVersion}` : `${toVersion} (${action})`;
}

const describeMember = ({ cluster, state, error }: FleetMember): string =>
  `${cluster}: ${state}${error ? `: ${error}` : ''}`;

export function describeFleet({
  id,
  selector,
  files,
  phase,
  outcome,
  error,
  clusters,
  unreachable,
}: FleetSummary): string {
  const rows = clusters.map((each) => [
    each.cluster,
    each.host,
    each.wave === 0 ? 'canary' : each.wave,
    describeWork(each),
    each.state,
    each.error ?? '',
  ]);
  return [
    `fleet roll ${id} of ${files ? counted(files, 'file') : selector}: ${outcome ?? phase}${error ? `: ${error}` : ''}`,
    table([['CLUSTER', 'HOST', 'WAVE', 'VERSIONS', 'STATE', ''], ...rows]),
    ...(unreachable.length > 0
      ? [`Left out, since their hosts did not answer: ${unreachable.join(', ')}`]
      : []),
  ].join('\n\n');
}

/** Shows each change until the fleet's roll has ended. It waits for a scheduler that is away. */
export async function followFleet(
  client: Client,
  first: FleetSummary,
  signal: AbortSignal,
): Promise<FleetSummary> {
  const said = new Map<string, string>();
  const say = (about: string, line: string): void => {
    if (said.get(about) !== line) progress(line);
    said.set(about, line);
  };
  for (let fleet = first; ; ) {
    for (const member of fleet.clusters) say(member.cluster, `  ${describeMember(member)}`);
    if (fleet.phase === 'done') return fleet;
    say(
      '',
      fleet.phase === 'soaking'
        ? `soaking until ${fleet.soakUntil}`
        : fleet.phase === 'rolling'
          ? `rolling ${fleet.wave === 0 ? 'the canaries' : `wave ${fleet.wave}`}`
          : fleet.phase,
    );
    await sleep(lookMs, signal);
    const [latest] = await client
      .ask('fleets', { id: fleet.id })
      .catch((error) => (hasCode(error, 'NotRunning', 'Internal') ? [] : Promise.reject(error)));
    fleet = latest ?? fleet;
  }
}

/** Follows a fleet roll that outlives this command: Ctrl-C ends only the wait, and the error says so. */
export function attendFleet(client: Client, started: FleetSummary): Promise<FleetSummary> {
  const { id } = started;
  progress(`fleet roll ${id}`);
  const signal = untilInterrupted();
  return followFleet(client, started, signal).catch((error) => {
    throw signal.aborted
      ? new BatonError(
          'Cancelled',
          `the fleet's roll goes on: see \`baton fleet status ${id}\`, or run \`baton fleet cancel ${id}\``,
        )
      : error;
  });
}

/** The `run` of `baton fleet pause`, `resume` and `cancel`. */
export async function steerFleet(id: string, options: JsonOption, command: Command): Promise<void> {
  const input = parseInput(
    apiVerbs.steerFleet.input,
    { id, action: command.name(), requestedBy: userName() },
    'BadRequest',
  );
  const fleet = await withClient(async (client) => {
    const steered = await client.ask('steerFleet', input);
    return input.action === 'cancel' ? followFleet(client, steered, untilInterrupted()) : steered;
  });
  print(options, fleet, () => describeFleet(fleet));
}
