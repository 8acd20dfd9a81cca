// Applies many files: checks them all, and then has the scheduler roll them out as a fleet.

import type { Client } from '../../../shared/client/client.ts';
import { type FilesRequest, type FleetChange, filesRequest } from '../../../shared/contract/files.ts';
import type { FleetSummary } from '../../../shared/contract/fleet.ts';
import { newRollId } from '../../../shared/contract/operation.ts';
import { parseInput } from '../../../shared/contract/parse.ts';
import { canonicalJson } from '../../../shared/contract/request-identity.ts';
import { userName } from '../../../shared/system/caller.ts';
import { digestOf } from '../../../shared/system/digest.ts';
import { BatonError, failureOf } from '../../../shared/system/errors.ts';
import { mapSome } from '../../../shared/system/map-some.ts';
import { attendFleet, countsIn, describeFleet } from '../../terminal/fleet.ts';
import { print, progress } from '../../terminal/output.ts';
import { type Checked, checkAll, type Plan, planFor } from './check.ts';
import { applyOne, describeChanges, type Options, type Result } from './one.ts';
import { notApplied, printResults, showDiff, showOutcome, showRefusals } from './outcome.ts';
import type { ClusterFile } from './read.ts';

const patienceMs = 30_000;

/** The id ends in a digest of the files and the options, by which the same command knows its own fleet roll again. */
export function requestFor(files: ClusterFile[], options: Options): FilesRequest {
  const { canaries, waveSize, maxParallel, maxPerHost, failureBudget, soak, selector } = options;
  const { allowDowngrade, repair, force, now, canary } = options;
  const wanted = {
    ...countsIn({ canary: canaries, waveSize, maxParallel, maxPerHost, failureBudget }),
    soak,
    selector,
    files: files.length,
    roll: { allowDowngrade, repair, force, now, canary },
  };
  const id = `${newRollId()}-${digestOf(canonicalJson([wanted, files.map(({ spec }) => spec)])).slice(-8)}`;
  return parseInput(filesRequest, { ...wanted, id, requestedBy: userName() }, 'BadRequest');
}

const needsTurn = ({ result }: Checked): boolean => result?.action !== 'none' || !result.foreseen?.isNoted;

function changeOf({ file: { spec }, result }: Checked): FleetChange[] {
  if (!result?.foreseen) return [];
  const { host, fromVersion, toVersion } = result.foreseen;
  return [
    {
      cluster: spec.name,
      host,
      fromVersion,
      toVersion,
      action: result.action === 'none' ? 'update' : result.action,
    },
  ];
}

/** The fleet roll that the same command has started, if that still has every file which is yet to be applied. */
async function ownFleet(
  client: Client,
  checked: Checked[],
  { id }: FilesRequest,
): Promise<FleetSummary | undefined> {
  const waiting = checked
    .filter(({ result }) => result?.action !== 'none')
    .map(({ result }) => result?.fleet);
  const own = waiting[0]?.id;
  if (!own?.endsWith(id.slice(-8)) || !waiting.every((each) => each?.id === own && each.hasSameFile))
    return undefined;
  return (await client.ask('fleets', { id: own }))[0];
}

function askFleet(
  client: Client,
  request: FilesRequest,
  checked: Checked[],
  { unlisted, unreachable }: Plan,
  dryRun: boolean,
): Promise<FleetSummary> {
  const changes = [...checked.flatMap(changeOf), ...unlisted];
  return client.ask('applyFiles', { ...request, changes, unreachable, dryRun });
}

async function start(
  client: Client,
  request: FilesRequest,
  checked: Checked[],
  plan: Plan,
): Promise<FleetSummary | undefined> {
  const turns = checked.filter(needsTurn);
  if (turns.length + plan.unlisted.length === 0) return undefined;
  for (const { file, result } of turns) {
    const lines = result ? describeChanges(result, false) : [];
    if (lines.length > 0) progress([`${file.spec.name}:`, ...lines].join('\n'));
  }
  await mapSome(turns, ({ file: { spec } }) => client.ask('stageFile', { id: request.id, spec }));
  return askFleet(client, request, turns, plan, false);
}

/** For a login that may start no fleet roll. What has failed for one cluster may harm the next, so a failure ends the run. */
async function applyInTurn(client: Client, files: ClusterFile[], options: Options): Promise<void> {
  if (options.detach)
    throw new BatonError(
      'NotAllowed',
      '--detach needs a fleet roll, which a login that is limited to some clusters cannot start',
    );
  progress(
    'This login is limited to some clusters, so the files are applied one by one, and only while this command runs.',
  );
  const results: Result[] = [];
  for (const { spec } of files) {
    const message = 'not applied, since an earlier file did not succeed';
    results.push(
      results.some(({ failed }) => failed)
        ? notApplied(spec.name, { code: 'Cancelled', message })
        : await applyOne(client, spec, options).catch((error) => notApplied(spec.name, failureOf(error))),
    );
  }
  printResults(options, results, []);
}

export async function applyMany(
  client: Client,
  files: ClusterFile[],
  request: FilesRequest,
  options: Options,
): Promise<void> {
  const plan = await planFor(client, files, options);
  // Hundreds of calls follow, and a scheduler that is busy or restarts for one of them must not end the run.
  client.patienceMs = patienceMs;
  const checked = await checkAll(client, files, plan, options);
  if (options.diff) {
    const changed = checked.filter((each) => !each.refusal && needsTurn(each));
    return showDiff(options, checked, plan && (await askFleet(client, request, changed, plan, true)));
  }
  const own = plan && (await ownFleet(client, checked, request));
  if (!own && checked.some(({ refusal }) => refusal)) return showRefusals(options, checked);
  if (!plan) return applyInTurn(client, files, options);
  if (own) progress('These files are being rolled out already.');
  const fleet = own ?? (await start(client, request, checked, plan));
  if (options.detach)
    return print(options, fleet ?? null, () =>
      fleet ? describeFleet(fleet) : 'There is nothing to change.',
    );
  await showOutcome(client, options, checked, fleet && (await attendFleet(client, fleet)), plan.unreachable);
}
