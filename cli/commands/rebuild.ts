import { Option } from 'commander';
import { withClient } from '../../shared/client/with-client.ts';
import { dnsLabel } from '../../shared/contract/fields.ts';
import type { Rebuilding } from '../../shared/contract/lineup.ts';
import { newRollId } from '../../shared/contract/operation.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { callLocally } from '../../shared/host/local-calls.ts';
import { hostName } from '../../shared/host/name.ts';
import { userName } from '../../shared/system/caller.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { clusterName } from '../terminal/arguments.ts';
import { confirm } from '../terminal/confirm.ts';
import { driveHere, openHere } from '../terminal/local.ts';
import type { JsonOption } from '../terminal/output.ts';
import { progress } from '../terminal/output.ts';
import { attend, printReport } from '../terminal/request.ts';
import { clusterArgument, json, local, type Verb } from '../terminal/verb.ts';

interface Options extends JsonOption {
  from?: string;
  local?: boolean;
  yes?: boolean;
}

async function agree(
  cluster: string,
  from: string,
  foreseen: Rebuilding | undefined,
  { yes }: Options,
): Promise<void> {
  if (foreseen) {
    const { revision, lastWriteAt, dropped } = foreseen;
    const when = lastWriteAt ? `, which was written at about ${lastWriteAt}` : '';
    progress(`Host ${from} has the data of ${cluster} up to revision ${revision}${when}.`);
    progress(
      `Any later write that ${dropped.join(' and ')} acknowledged is lost, and their replicas are dropped.`,
    );
    progress('If those hosts are only cut off, stop them first: they would go on serving the old cluster.');
  }
  if (!yes) await confirm(cluster, `This makes the data on host ${from} the whole of ${cluster}.`);
}

async function rebuildHere(cluster: string, options: Options): Promise<void> {
  const here = await openHere(cluster);
  const from = hostName(here.layout, here.config);
  if ((options.from ?? from) !== from)
    throw new BatonError('BadRequest', `--local works on this host, ${from}: run it on host ${options.from}`);
  const id = newRollId();
  const limits = {
    timeoutMs: here.config.bounds.wait,
    patienceMs: here.config.bounds.hostSilence,
    onNote: progress,
  };
  const input = { cluster, call: id, dryRun: true };
  await agree(
    cluster,
    from,
    await callLocally(here.layout, ['slot-placer', 'rebuild'], input, limits),
    options,
  );
  const operation = { id, requestedBy: userName(), reason: 'baton rebuild', kind: 'rebuild', from } as const;
  printReport(options, await driveHere(here, cluster, operation));
}

async function run(name: string, options: Options): Promise<void> {
  const cluster = clusterName(name);
  if (options.local) return rebuildHere(cluster, options);
  if (!options.from)
    throw new BatonError(
      'BadRequest',
      `name the surviving host with --from: \`baton status ${cluster}\` shows each replica`,
    );
  const from = parseInput(dnsLabel, options.from, 'BadRequest');
  const input = { cluster, from, id: newRollId(), requestedBy: userName() };
  await withClient(async (client) => {
    const { foreseen } = await client.ask('rebuild', { ...input, dryRun: true }, progress);
    await agree(cluster, from, foreseen, options);
    await client.ask('rebuild', { ...input, dryRun: false }, progress);
    await attend(client, cluster, input.id, options);
  });
}

export const verb: Verb = {
  summary: 'bring a cluster back from one replica, when etcd has lost its quorum',
  description:
    "Makes the data of one surviving replica the whole cluster, and drops the other replicas. It first says which writes may be lost, and asks. It is refused while Baton's own etcd has a quorum. Afterwards, apply the cluster's file to grow it again.",
  arguments: [clusterArgument],
  flags: [
    new Option('--from <host>', 'The host whose replica has survived. With --local it is this host.'),
    new Option('-y, --yes', 'Do not ask for confirmation. Without a terminal, this flag is needed.'),
    local,
    json,
  ],
  examples: ['prod --from north', 'prod --local'],
  run,
};
