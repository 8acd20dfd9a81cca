// What `baton apply` prints for many files: one result for each file, and for each cluster that it prunes.

import type { Client } from '../../../shared/client/client.ts';
import { failure } from '../../../shared/contract/fields.ts';
import type { FleetMember, FleetSummary } from '../../../shared/contract/fleet.ts';
import { counted } from '../../../shared/contract/words.ts';
import { BatonError, type Failure, failureOf, hasCode } from '../../../shared/system/errors.ts';
import { mapSome } from '../../../shared/system/map-some.ts';
import { redact } from '../../../shared/system/redact.ts';
import { exitCodeFor, print, progress } from '../../terminal/output.ts';
import { type Checked, lineAtFault } from './check.ts';
import {
  type Applied,
  awaitReady,
  dataOf,
  describeChanges,
  describeReady,
  differsCode,
  type Options,
  type Result,
  readyDeadline,
  wording,
} from './one.ts';
import { listOf } from './read.ts';

const unchanged: Applied = { action: 'none', changes: [] };

export function notApplied(name: string, { code, message }: Failure, data = {}): Result {
  const error = redact(message);
  return { data: { name, ...data, error, errorCode: code }, text: `${name}: ${error}`, failed: true };
}

/** `notes` follow the results, for people alone. */
export function printResults(options: Options, results: Result[], notes: string[]): void {
  const lines = [...results.map(({ text }) => text), ...(notes.length > 0 ? ['', ...notes] : [])];
  print(
    options,
    results.map(({ data }) => data),
    () => lines.join('\n'),
  );
  if (results.some(({ failed }) => failed)) process.exitCode ||= 1;
}

function refused({ file, result }: Checked, refusal: Failure): Result {
  const { name } = file.spec;
  const line = lineAtFault(file, refusal);
  const { data } = notApplied(name, refusal, { ...(result && dataOf(name, result)), file: file.path, line });
  process.exitCode = Math.max(Number(process.exitCode ?? 0), exitCodeFor(new BatonError(refusal.code, '')));
  return {
    data,
    text: `${file.path}: line ${line}: ${name} would be refused: ${refusal.message}`,
    failed: true,
  };
}

export function showRefusals(options: Options, checked: Checked[]): void {
  const cancelled: Failure = { code: 'Cancelled', message: 'not applied, since another file was refused' };
  const results = checked.map((each) =>
    each.refusal ? refused(each, each.refusal) : notApplied(each.file.spec.name, cancelled),
  );
  const problems = results.filter((_, at) => checked[at]?.refusal).map(({ text }) => text);
  if (options.json) printResults(options, results, []);
  progress(
    `baton: nothing was changed, since ${problems.length} of ${counted(checked.length, 'file')} did not pass the checks:${listOf(problems)}`,
  );
}

const prunedBy = (fleet: FleetSummary | undefined): FleetMember[] =>
  fleet?.clusters.filter(({ action }) => action === 'prune') ?? [];

const unknownToPrune = (unreachable: string[]): Result[] =>
  unreachable.map((name) =>
    notApplied(name, {
      code: 'Unreachable',
      message: 'its host does not answer, so it is unknown whether the selector matches it',
    }),
  );

function describeWaves({ clusters }: FleetSummary): string[] {
  return [...new Set(clusters.map(({ wave }) => wave))].map((wave) => {
    const names = clusters.filter((each) => each.wave === wave).map(({ cluster }) => cluster);
    return `${wave === 0 ? 'Canary' : `Wave ${wave}`}: ${names.join(', ')}`;
  });
}

/** `fleet` is the fleet roll that would be started. */
export function showDiff(options: Options, checked: Checked[], fleet: FleetSummary | undefined): void {
  const foreseen = checked.map((each): Result => {
    const { file, result = unchanged, refusal } = each;
    const { name } = file.spec;
    const verdict = refusal
      ? refused(each, refusal)
      : { data: dataOf(name, result), text: `${name} ${wording[result.action][0]}` };
    return { ...verdict, text: [verdict.text, ...describeChanges(result, true)].join('\n') };
  });
  const pruned = prunedBy(fleet).map(({ cluster: name }) => ({
    data: { name, action: 'prune', changes: [] },
    text: `${name} ${wording.prune[0]}`,
  }));
  const differs = pruned.length > 0 || checked.some(({ result }) => result?.action !== 'none');
  const waves = fleet && differs && !checked.some(({ refusal }) => refusal) ? describeWaves(fleet) : [];
  printResults(options, [...foreseen, ...pruned, ...unknownToPrune(fleet?.unreachable ?? [])], waves);
  if (options.exitCode && differs) process.exitCode ||= differsCode;
}

function failureOfTurn({ state, error = '', errorCode = 'GateFailed' }: FleetMember): Failure | undefined {
  if (state === 'succeeded') return undefined;
  return state === 'failed'
    ? failure.parse({ code: errorCode, message: error })
    : { code: 'Cancelled', message: 'left as it was, since the fleet roll did not get that far' };
}

function describeEnd({ id, outcome, error }: FleetSummary): string[] {
  return [
    `fleet roll ${id}: ${outcome}${error ? `: ${error}` : ''}`,
    ...(outcome === 'succeeded'
      ? []
      : ['To go on, mend the cause and run this command again. It leaves out what is done.']),
  ];
}

/** `fleet` has ended. It is absent if nothing had to change. */
export async function showOutcome(
  client: Client,
  options: Options,
  checked: Checked[],
  fleet: FleetSummary | undefined,
  unreachable: string[],
): Promise<void> {
  const members = new Map(fleet?.clusters.map((each) => [each.cluster, each]));
  const deadline = readyDeadline();
  const applied = await mapSome(checked, async ({ file, result = unchanged }) => {
    const { name } = file.spec;
    const member = members.get(name);
    const report = member?.roll ? await client.findReport(name, member.roll) : undefined;
    const data = { ...dataOf(name, result), report, fleet: member && fleet?.id };
    const problem = member && failureOfTurn(member);
    if (problem) return notApplied(name, problem, data);
    return awaitReady(client, name, deadline).then(
      (status): Result => ({ data: { ...data, status }, text: describeReady(result.action, status, report) }),
      (error) =>
        hasCode(error, 'NotRunning') ? Promise.reject(error) : notApplied(name, failureOf(error), data),
    );
  });
  const pruned = prunedBy(fleet).map((member): Result => {
    const { cluster: name } = member;
    const [data, problem] = [{ name, action: 'prune', changes: [], fleet: fleet?.id }, failureOfTurn(member)];
    return problem ? notApplied(name, problem, data) : { data, text: `${name} ${wording.prune[1]}` };
  });
  printResults(
    options,
    [...applied, ...pruned, ...unknownToPrune(unreachable)],
    fleet ? describeEnd(fleet) : [],
  );
}
