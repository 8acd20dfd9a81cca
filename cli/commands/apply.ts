import { Option } from 'commander';
import type { Client } from '../../shared/client/client.ts';
import { describeStanding } from '../../shared/client/standing.ts';
import { withClient } from '../../shared/client/with-client.ts';
import type { SpecChange } from '../../shared/contract/api.ts';
import type { ClusterSpec } from '../../shared/contract/cluster.ts';
import { clusterFile } from '../../shared/contract/cluster-file.ts';
import { newRollId } from '../../shared/contract/operation.ts';
import type { ClusterStatus } from '../../shared/contract/status.ts';
import { readYaml } from '../../shared/contract/yaml.ts';
import { userName } from '../../shared/system/caller.ts';
import { BatonError, type Failure, failureOf } from '../../shared/system/errors.ts';
import { redact } from '../../shared/system/redact.ts';
import { sleep } from '../../shared/system/time.ts';
import { describeReport, followUntilInterrupted } from '../terminal/follow.ts';
import { exitCodeFor, type JsonOption, print, progress } from '../terminal/output.ts';
import { canaryFlag, forceFlag, nowFlag } from '../terminal/roll-flags.ts';
import { json, type Verb } from '../terminal/verb.ts';

interface Options extends JsonOption {
  file: string[];
  diff?: boolean;
  allowDowngrade?: boolean;
  repair?: boolean;
  force?: boolean;
  now?: boolean;
  canary?: string;
}

const readyBoundMs = 60_000;

const wording = {
  create: ['would be created', 'was created'],
  start: ['would be started on its kept data', 'was started on its kept data'],
  roll: ['would be rolled', 'was rolled'],
  update: ['would be changed without a roll', 'was changed without a roll'],
  none: ['is unchanged', 'is unchanged'],
} as const;

function describeChange({ field, from, to }: SpecChange): string {
  const show = (value: unknown): string =>
    value === undefined ? '(unset)' : typeof value === 'string' ? value : JSON.stringify(value);
  return `  ${field}: ${show(from)} -> ${show(to)}`;
}

async function awaitReady(client: Client, cluster: string): Promise<ClusterStatus> {
  const deadline = performance.now() + readyBoundMs;
  for (;;) {
    const status = await client.ask('status', { cluster });
    if (status.ready) return status;
    if (performance.now() > deadline)
      throw new BatonError('GateFailed', `the file was applied, but ${describeStanding(status)}`);
    await sleep(250);
  }
}

/** What came of one file: for --json, and for people. */
interface Result {
  data: object;
  text: string;
  failed?: boolean;
}

async function applyOne(client: Client, spec: ClusterSpec, options: Options): Promise<Result> {
  const { name } = spec;
  const { diff: dryRun = false, allowDowngrade = false, repair = false, force, now, canary } = options;
  const id = newRollId();
  const {
    action,
    changes,
    replaced = [],
    refusal,
  } = await client.ask(
    'apply',
    { spec, id, dryRun, allowDowngrade, repair, force, now, canary, requestedBy: userName() },
    progress,
  );
  const calledOff = replaced.map(
    (each) => `  roll ${each} had not started, and ${dryRun ? 'would be' : 'is'} called off`,
  );
  const lines = [...changes.map(describeChange), ...calledOff];
  const result = { name, action, changes, ...(replaced.length > 0 && { replaced }) };
  if (dryRun) {
    const verdict = refusal ? `would be refused: ${refusal.message}` : wording[action][0];
    return {
      data: { ...result, error: refusal?.message, errorCode: refusal?.code },
      text: [`${name} ${verdict}`, ...lines].join('\n'),
      failed: refusal !== undefined,
    };
  }
  for (const line of lines) progress(line);
  let report = action === 'roll' ? await followUntilInterrupted(client, name, id) : undefined;
  while (report?.outcome === 'succeeded' && report.followedBy) {
    progress(`both slots can now read with the new key; roll ${report.followedBy} starts to write with it`);
    report = await followUntilInterrupted(client, name, report.followedBy);
  }
  if (report && report.outcome !== 'succeeded')
    return { data: { ...result, report }, text: describeReport(report), failed: true };
  const status = await awaitReady(client, name);
  const summary = `${name} ${report?.withoutRoll ? 'matches the file' : wording[action][1]}, and is Ready: ${status.version} on port ${status.port}`;
  return {
    data: { ...result, report, status },
    text: report ? `${describeReport(report)}\n${summary}` : summary,
  };
}

/** Every file is read before any is applied, so that a mistake in the last one changes nothing. */
function readFiles(files: string[]): ClusterSpec[] {
  const specs = files.map((file) => readYaml(clusterFile, file, 'BadSpec'));
  for (const [at, { name }] of specs.entries()) {
    const first = specs.findIndex((each) => each.name === name);
    if (first < at)
      throw new BatonError('BadRequest', `${files[first]} and ${files[at]} are both for ${name}`);
  }
  return specs;
}

function notApplied(name: string, { code, message }: Failure): Result {
  const error = redact(message);
  return { data: { name, error, errorCode: code }, text: `${name}: ${error}`, failed: true };
}

/** Applies the files in their order. What has failed for one cluster may do harm to the next, so the first failure ends the run. */
async function applyEach(client: Client, specs: ClusterSpec[], options: Options): Promise<void> {
  const results: object[] = [];
  let stop: Failure | undefined;
  for (const spec of specs) {
    const { data, text, failed } = stop
      ? notApplied(spec.name, stop)
      : await applyOne(client, spec, options).catch((error) => {
          process.exitCode = exitCodeFor(error);
          return notApplied(spec.name, failureOf(error));
        });
    results.push(data);
    if (!options.json) print(options, data, () => text);
    if (failed) process.exitCode ||= 1;
    if (failed && !options.diff)
      stop ??= { code: 'Cancelled', message: `not applied, since the file for ${spec.name} did not succeed` };
  }
  if (options.json) print(options, results, () => '');
}

async function run(options: Options): Promise<void> {
  const specs = readFiles(options.file);
  await withClient(async (client) => {
    const [only, second] = specs;
    if (!only || second) return applyEach(client, specs, options);
    const { data, text, failed } = await applyOne(client, only, options);
    print(options, data, () => text);
    if (failed) process.exitCode = 1;
  });
}

export const verb: Verb = {
  summary: 'create a cluster, or change it by a roll',
  description:
    'Makes a cluster match its file: creates it, starts it again on its kept data, or changes it, by a roll if need be. It returns when the cluster is Ready. A newer file replaces a change that has not started yet.',
  flags: [
    new Option(
      '-f, --file <file>',
      'A cluster file, YAML or JSON, or - for standard input. Repeat the flag for several files: all are read first, and then applied in order until one fails.',
    )
      .makeOptionMandatory()
      .argParser((file, earlier: string[] = []) => [...earlier, file]),
    new Option(
      '--diff',
      'Show what would change, or why it would be refused, and change nothing. It fetches the programs, and makes the checks that need no new server.',
    ),
    canaryFlag,
    new Option('--allow-downgrade', 'Allow a lower patch version than the one that serves.'),
    new Option('--repair', 'Roll although the cluster does not answer.'),
    forceFlag,
    nowFlag,
    json,
  ],
  examples: ['-f prod.yaml --diff', '-f prod.yaml', '-f staging.yaml -f prod.yaml'],
  run,
};
