import { existsSync, readFileSync } from 'node:fs';
import { execa } from 'execa';
import type { Client } from '../../client/client.ts';
import type { ClusterSpec } from '../../contract/cluster.ts';
import { newRollId } from '../../contract/operation.ts';
import type { Caller } from '../../system/caller.ts';
import { BatonError } from '../../system/errors.ts';
import { replaceFile } from '../../system/files.ts';
import { identify } from '../../system/procfs.ts';
import { writeStored } from '../../system/stored.ts';
import { sleep, unlessAborted } from '../../system/time.ts';
import { offerPath } from '../adoption.ts';
import type { Layout } from '../layout.ts';
import { findRecord, frontAddress } from '../record.ts';
import { discard } from '../removal.ts';
import { timeInterruption } from './interruption.ts';
import { type AdoptionPlan, cannotAdopt } from './plan.ts';

/** Leaves the keys for slot-placer, and copies the other files. Returns the copies that are new. */
function makeOffer(layout: Layout, plan: AdoptionPlan): string[] {
  const { spec, keys, secrets = {}, copies, processes, several, address } = plan;
  const texts = Object.entries(copies).map(([copy, source]) => ({
    copy,
    text: readFileSync(source, 'utf8'),
  }));
  const occupied = texts.find(({ copy, text }) => existsSync(copy) && readFileSync(copy, 'utf8') !== text);
  if (occupied) throw cannotAdopt(`${occupied.copy} exists, with other content`);
  const fresh = texts.filter(({ copy }) => !existsSync(copy));
  for (const { copy, text } of fresh) replaceFile(copy, text);
  discard(offerPath(layout, spec.name));
  for (const [file, source] of Object.entries(keys))
    replaceFile(offerPath(layout, spec.name, 'pki', file), readFileSync(source, 'utf8'));
  for (const [file, text] of Object.entries(secrets))
    replaceFile(offerPath(layout, spec.name, 'pki', file), text);
  // The old server may linger for a minute on its watches, and holds no lease.
  const controllers = processes.filter(({ name }) => name !== 'kube-apiserver');
  writeStored(offerPath(layout, spec.name, 'offer.json'), {
    by: identify(process.pid),
    processes: controllers,
    hasPeers: several && true,
    address,
  });
  return fresh.map(({ copy }) => copy);
}

async function stopOld(command: string | undefined, { onProgress }: Caller): Promise<void> {
  if (!command)
    return onProgress(
      'The new server is ready. Stop the old control plane now, and keep it from starting again',
    );
  const { failed, exitCode } = await execa(command, { shell: true, stdio: ['ignore', 2, 2], reject: false });
  if (failed)
    onProgress(
      `the stop command exited with ${exitCode}: stop the old control plane yourself, or press Ctrl-C`,
    );
}

/** Creates the cluster, or adds this host to it. The operator is waiting, so no maintenance window applies. */
async function apply(client: Client, spec: ClusterSpec, { onProgress, signal }: Caller): Promise<void> {
  const id = newRollId();
  const { action } = await client.ask(
    'apply',
    { spec, id, dryRun: false, allowDowngrade: false, repair: false, now: true },
    onProgress,
  );
  if (action !== 'roll') return;
  const report = await client.follow(spec.name, id, ({ reason }) => reason && onProgress(reason), signal);
  if (report.outcome !== 'succeeded')
    throw new BatonError('CannotAdopt', report.error ?? `roll ${id} was ${report.outcome}`);
}

/** Adopts the control plane, and returns the length of the interruption, in seconds, if it was measured. */
export async function carryOut(
  client: Client,
  layout: Layout,
  plan: AdoptionPlan,
  stopCommand: string | undefined,
  caller: Caller,
): Promise<number | undefined> {
  const { spec } = plan;
  const copies = makeOffer(layout, plan);
  let stopTiming: (() => Promise<number>) | undefined;
  let ended = false;
  const creating = apply(client, spec, caller);
  const stopping = async (): Promise<void> => {
    for (; !ended; await sleep(20)) {
      const record = findRecord(layout, spec.name);
      // A replica whose adoption was called off keeps its record.
      if (record?.adoption?.by.pid !== process.pid || record.adoption.stage === 'proving') continue;
      const { host, port } = frontAddress(record);
      stopTiming = timeInterruption(host, port);
      return stopOld(stopCommand, caller);
    }
  };
  try {
    await unlessAborted(Promise.all([creating, stopping()]), caller.signal);
    return await stopTiming?.();
  } catch (error) {
    const seconds = await stopTiming?.();
    if (seconds) caller.onProgress(`port ${spec.port} did not answer for ${seconds.toFixed(2)}s`);
    throw error;
  } finally {
    ended = true;
    discard(offerPath(layout, spec.name));
    if (!findRecord(layout, spec.name)) for (const copy of copies) discard(copy);
  }
}
