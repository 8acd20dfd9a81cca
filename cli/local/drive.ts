import { randomUUID } from 'node:crypto';
import { advance, phaseOf, type Result, resume } from '../../services/roll-scheduler/operations/machine.ts';
import type { Roll } from '../../services/roll-scheduler/operations/state.ts';
import type { World } from '../../services/roll-scheduler/operations/step.ts';
import { longestCallMs } from '../../shared/contract/api.ts';
import type { Recreated } from '../../shared/contract/backup.ts';
import type { Recreation } from '../../shared/contract/host.ts';
import type { Report } from '../../shared/contract/report.ts';
import { digestOfOrder, idTaken } from '../../shared/contract/request-identity.ts';
import { namingBounds } from '../../shared/host/bounds.ts';
import { type HostConfig, readHostConfig } from '../../shared/host/config.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { callLocally } from '../../shared/host/local-calls.ts';
import { hostName } from '../../shared/host/name.ts';
import { findRecord } from '../../shared/host/record.ts';
import { BatonError, failureOf } from '../../shared/system/errors.ts';
import { sleep } from '../../shared/system/time.ts';
import { describeEvent } from '../follow.ts';
import { progress } from '../output.ts';
import { exclusively } from './lock.ts';
import { ownLayout } from './owner.ts';
import { localRecord } from './record.ts';
import { startProcesses } from './start.ts';

// With --local, this command is the scheduler: the same machine, with the host's sockets for NATS.

const needed = ['slot-placer', 'front-agent', 'tenant-watcher'];

export interface Here {
  layout: Layout;
  config: HostConfig;
}

/** Starts those of the host's services that are not running. With a cluster's name, only if the host has that. */
export async function openHere(cluster?: string): Promise<Here> {
  const layout = await ownLayout();
  if (cluster) localRecord(layout, cluster);
  const config = readHostConfig(layout);
  await exclusively(layout, () => startProcesses(layout, new AbortController().signal, process.env, needed));
  return { layout, config };
}

export function recreateHere({ layout, config: { bounds } }: Here, input: Recreation): Promise<Recreated> {
  return callLocally(
    layout,
    ['slot-placer', 'recreate'],
    { ...input, call: randomUUID() },
    {
      timeoutMs: longestCallMs,
      patienceMs: bounds.hostSilence,
      onNote: progress,
    },
  );
}

/** If this command dies, the host ends the roll by itself. */
export async function driveHere(
  { layout, config }: Here,
  order: Pick<Roll, 'cluster' | 'request' | 'restore'>,
): Promise<Report> {
  const world = (): World => ({ now: Date.now(), bounds: config.bounds });
  const digest = digestOfOrder(order);
  const { id } = order.request;
  const { roll: underWay, recentRolls = [] } = findRecord(layout, order.cluster) ?? {};
  const holder = underWay?.id === id ? underWay : recentRolls.find((each) => each.id === id)?.ending;
  if (holder && holder.findings.requestDigest !== digest) throw idTaken(id);
  let { roll, command } = resume(
    { ...order, digest, host: hostName(layout, config), position: { step: 'queued' }, findings: {} },
    world(),
  );
  for (let said = ''; command; ) {
    const news = describeEvent({ phase: phaseOf(roll), reason: roll.reason });
    if (news !== said) progress(news);
    said = news;
    const { service, verb, input, delayMs, ...limits } = command;
    await sleep(delayMs);
    const result = await namingBounds(service, limits, () =>
      callLocally(layout, [service, verb as never], input as never, { ...limits, onNote: progress }),
    ).then(
      (output): Result => ({ ok: true, output }),
      (error): Result => ({ ok: false, failure: failureOf(error) }),
    );
    ({ roll, command } = advance(roll, result, world()));
  }
  if (roll.position.step !== 'done')
    throw new BatonError('Internal', `the roll stopped at ${roll.position.step}`);
  return roll.position.report;
}
