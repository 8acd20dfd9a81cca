// Applies one file, and follows its roll.
import type { Client } from '../../../shared/client/client.ts';
import { describeStanding } from '../../../shared/client/standing.ts';
import type { apiVerbs, SpecChange } from '../../../shared/contract/api.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { newRollId } from '../../../shared/contract/operation.ts';
import type { Report } from '../../../shared/contract/report.ts';
import type { ClusterStatus } from '../../../shared/contract/status.ts';
import type { InputOf, OutputOf } from '../../../shared/contract/verbs.ts';
import { userName } from '../../../shared/system/caller.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { sleep } from '../../../shared/system/time.ts';
import { describeReport, followUntilInterrupted } from '../../terminal/follow.ts';
import { type JsonOption, progress } from '../../terminal/output.ts';

export interface Options extends JsonOption {
  file: string[];
  diff?: boolean;
  exitCode?: boolean;
  prune?: boolean;
  selector?: string;
  allowDowngrade?: boolean;
  repair?: boolean;
  force?: boolean;
  now?: boolean;
  canary?: string;
  canaries?: string;
  waveSize?: string;
  maxParallel?: string;
  maxPerHost?: string;
  failureBudget?: string;
  soak?: string;
  detach?: boolean;
}

export type Applied = OutputOf<typeof apiVerbs.apply>;

/** What came of one file: for --json, and for people. */
export interface Result {
  data: object;
  text: string;
  failed?: boolean;
  /** In a dry run: whether the file would change anything. */
  differs?: boolean;
}

/** The exit code of `--exit-code` if something would change. 1 and 2 already mean a refusal and a wrong call. */
export const differsCode = 3;

export const wording = {
  create: ['would be created', 'was created'],
  start: ['would be started on its kept data', 'was started on its kept data'],
  roll: ['would be rolled', 'was rolled'],
  update: ['would be changed without a roll', 'was changed without a roll'],
  none: ['is unchanged', 'is unchanged'],
  prune: ['is in no file, and would be stopped', 'is in no file, and was stopped. Its data is kept'],
} as const;

function describeChange({ field, host, from, to }: SpecChange): string {
  const show = (value: unknown): string =>
    value === undefined ? '(unset)' : typeof value === 'string' ? value : JSON.stringify(value);
  return `  ${field}${host ? `, on host ${host}` : ''}: ${show(from)} -> ${show(to)}`;
}

export function describeChanges({ changes, replaced = [], fleet }: Applied, dryRun: boolean): string[] {
  const calledOff = `${dryRun ? 'would be' : 'is'} called off`;
  return [
    ...changes.map(describeChange),
    ...replaced.map((each) => `  roll ${each} had not started, and ${calledOff}`),
    ...(fleet && !fleet.hasSameFile ? [`  what fleet roll ${fleet.id} was to do to it ${calledOff}`] : []),
  ];
}

export function dataOf(name: string, { action, changes, replaced = [] }: Applied): object {
  return { name, action, changes, ...(replaced.length > 0 && { replaced }) };
}

export const readyDeadline = (): number => performance.now() + 60_000;

export async function awaitReady(client: Client, cluster: string, deadline: number): Promise<ClusterStatus> {
  for (;;) {
    const status = await client.ask('status', { cluster });
    if (status.ready) return status;
    if (performance.now() > deadline)
      throw new BatonError('GateFailed', `the file was applied, but ${describeStanding(status)}`);
    await sleep(250);
  }
}

export function describeReady(
  action: Applied['action'],
  { name, version, port }: ClusterStatus,
  report?: Report,
): string {
  return `${name} ${report?.withoutRoll ? 'matches the file' : wording[action][1]}, and is Ready: ${version} on port ${port}`;
}

export function inputFor(spec: ClusterSpec, id: string, options: Options): InputOf<typeof apiVerbs.apply> {
  const { diff: dryRun = false, allowDowngrade = false, repair = false, force, now, canary } = options;
  return { spec, id, dryRun, allowDowngrade, repair, force, now, canary, requestedBy: userName() };
}

export async function applyOne(client: Client, spec: ClusterSpec, options: Options): Promise<Result> {
  const { name } = spec;
  const input = inputFor(spec, newRollId(), options);
  const applied = await client.ask('apply', input, progress);
  const { action, refusal } = applied;
  const [result, lines] = [dataOf(name, applied), describeChanges(applied, input.dryRun)];
  if (input.dryRun) {
    const verdict = refusal ? `would be refused: ${refusal.message}` : wording[action][0];
    return {
      data: { ...result, error: refusal?.message, errorCode: refusal?.code },
      text: [`${name} ${verdict}`, ...lines].join('\n'),
      failed: refusal !== undefined,
      differs: action !== 'none',
    };
  }

  for (const line of lines) progress(line);
  let report = action === 'roll' ? await followUntilInterrupted(client, name, input.id) : undefined;
  while (report?.outcome === 'succeeded' && report.followedBy) {
    progress(`both slots can now read with the new key; roll ${report.followedBy} starts to write with it`);
    report = await followUntilInterrupted(client, name, report.followedBy);
  }
  if (report && report.outcome !== 'succeeded')
    return { data: { ...result, report }, text: describeReport(report), failed: true };

  const status = await awaitReady(client, name, readyDeadline());
  const summary = describeReady(action, status, report);
  return {
    data: { ...result, report, status },
    text: report ? `${describeReport(report)}\n${summary}` : summary,
  };
}
