import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Option } from 'commander';
import * as z from 'zod';
import { busAddress } from '../../../shared/bus/address.ts';
import type { Client } from '../../../shared/client/client.ts';
import { withClient } from '../../../shared/client/with-client.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { clusterSpec } from '../../../shared/contract/cluster-file.ts';
import { version } from '../../../shared/contract/fields.ts';
import { newRollId } from '../../../shared/contract/operation.ts';
import { parseInput } from '../../../shared/contract/parse.ts';
import { frontEndpoint } from '../../../shared/host/access.ts';
import { Layout } from '../../../shared/host/layout.ts';
import { readRecord } from '../../../shared/host/record.ts';
import { discard } from '../../../shared/host/removal.ts';
import { startInstallation } from '../../../shared/host/supervisor/start.ts';
import { stopInstallation } from '../../../shared/host/supervisor/stop.ts';
import { Load, standardMix } from '../../../shared/kube/load/load.ts';
import { untilInterrupted } from '../../../shared/system/caller.ts';
import { loopback } from '../../../shared/system/ports.ts';
import { sleep, unlessAborted } from '../../../shared/system/time.ts';
import { loadHalt } from '../../services.ts';
import { followRoll } from '../../terminal/follow.ts';
import { type JsonOption, print, progress } from '../../terminal/output.ts';
import { json, type Verb } from '../../terminal/verb.ts';
import { nodeFields, startNode, underTraffic } from './node/node.ts';
import { checkMachine } from './node/requirements.ts';
import { choicesInSandbox, runInSandbox } from './node/sandbox.ts';
import { type Choices, fetchKubernetes, fetchNode, fetchStore } from './programs.ts';
import { describeResult, isClean, type Result } from './result.ts';
import { checkPair } from './versions.ts';

const name = 'demo';
const loadMarginMs = 1000;

const flags = z.object({ from: version.optional(), to: version.optional(), front: clusterSpec.shape.front });

async function create(
  client: Client,
  { from, store: kind, front, node }: Choices,
  signal: AbortSignal,
): Promise<void> {
  const id = newRollId();
  progress(
    `Creating a Kubernetes ${from} control plane on ${kind === 'kine' ? 'kine and Postgres' : 'etcd'}`,
  );
  const spec: ClusterSpec = {
    name,
    distribution: 'kubernetes',
    version: from,
    store: { kind },
    ...(front && { front }),
    ...(node ? nodeFields : { bindAddress: loopback }),
  };
  await unlessAborted(
    client.ask('apply', { spec, id, dryRun: false, allowDowngrade: false, repair: false }, (note) =>
      progress(`  ${note}`),
    ),
    signal,
  );
}

async function rollUnderLoad(
  client: Client,
  layout: Layout,
  to: string,
  signal: AbortSignal,
): Promise<Result> {
  const id = newRollId();
  progress('Starting clients that write and watch, and never retry');
  const load = await Load.start(frontEndpoint(layout, readRecord(layout, name)), standardMix);
  try {
    await sleep(loadMarginMs, signal);
    progress(`Rolling to ${to}`);
    // By default a roll waits for working pods to end, and a web server's never do.
    await client.request(name, { id, kind: 'cluster', version: to, idleBound: '0s', reason: 'baton demo' });
    const report = await followRoll(client, name, id, { signal });
    await sleep(loadMarginMs, signal);
    return { report, load: await load.finish() };
  } finally {
    load.abandon();
  }
}

async function demonstrate(
  client: Client,
  layout: Layout,
  choices: Choices,
  signal: AbortSignal,
): Promise<Result> {
  await create(client, choices, signal);
  const roll = (): Promise<Result> => rollUnderLoad(client, layout, choices.to, signal);
  if (!choices.node) return roll();
  const record = readRecord(layout, name);
  await startNode(layout, record, choices.node, signal);
  return underTraffic(layout, record, roll, signal);
}

async function runHere(choices: Choices, options: JsonOption, signal: AbortSignal): Promise<void> {
  const layout = new Layout(mkdtempSync(join(tmpdir(), 'baton-demo-')));
  try {
    progress('Starting NATS and the five services');
    await startInstallation(
      layout,
      { signal, onProgress: progress },
      {
        restart: false,
        env: { ...process.env, BATON_NATS_LOGIN: undefined },
      },
    );
    const result = await withClient(
      (client) => demonstrate(client, layout, choices, signal),
      busAddress(layout, 'operator', {}),
    );
    print(options, { store: choices.store, ...result }, () => describeResult(result));
    if (!isClean(result)) process.exitCode = 1;
  } finally {
    // With a node, all of this ends with the sandbox.
    if (!choices.node) {
      progress('Cleaning up');
      await stopInstallation(layout, await loadHalt());
      discard(layout.root);
    }
  }
}

async function run(
  options: JsonOption & { from?: string; to?: string; front?: string; node?: boolean },
): Promise<void> {
  const { front, ...asked } = parseInput(flags, options, 'BadRequest');
  const signal = untilInterrupted();
  const chosen = options.node && choicesInSandbox();
  if (chosen) return runHere(chosen, options, signal);

  checkPair(asked);
  if (options.node) checkMachine();
  const versions = await fetchKubernetes(asked, signal);
  const choices = { ...versions, front, store: await fetchStore(signal) };
  if (!options.node) return runHere(choices, options, signal);
  process.exitCode = await runInSandbox({ ...choices, node: await fetchNode(versions, signal) }, signal);
}

export const verb: Verb = {
  summary: 'roll a real control plane under load, in a temporary state directory',
  description:
    'Creates a real control plane in a temporary state directory, upgrades it while clients write and watch, and prints what they saw. It cleans up afterwards, and exits with 1 if a request failed.',
  flags: [
    new Option('--from <version>', 'The version to start with. By default it is of the minor before --to.'),
    new Option(
      '--to <version>',
      'The version to roll to. By default it is the newest that needs no long build.',
    ),
    new Option(
      '--front <kind>',
      'The kind of front: terminate or passthrough. By default it is that of a new cluster.',
    ),
    new Option(
      '--node',
      'Also run a node with a web application, and count its requests through the roll. This needs root, containerd, runc, iproute2, nftables and the CNI plugins. It all runs in namespaces of its own, and pulls no image.',
    ),
    json,
  ],
  examples: ['', '--node', '--from v1.36.8 --to v1.37.3 --front passthrough'],
  run,
};
