// Makes a cluster file the wanted spec, in place of whatever the queue was about to make of the cluster.

import type { apiVerbs } from '../../../shared/contract/api.ts';
import { versionFor } from '../../../shared/contract/channel.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { Signed } from '../../../shared/contract/login.ts';
import { fileOf, operationFor, targetOf } from '../../../shared/contract/operation.ts';
import { canonicalJson, digestOfRequest } from '../../../shared/contract/request-identity.ts';
import type { InputOf } from '../../../shared/contract/verbs.ts';
import { compareVersions, earliestOf, fits } from '../../../shared/contract/version.ts';
import { BatonError, hasCode } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { requireTurn } from '../fleet/staged.ts';
import { refuseDowngrade } from '../operations/changes.ts';
import { phaseOf } from '../operations/machine.ts';
import type { Roll } from '../operations/state.ts';
import { beforeStart } from '../operations/steer.ts';
import { checkId } from '../queue/queue.ts';
import { nowServing } from '../queue/wanted.ts';
import type { Scheduler, Wanted } from '../storage.ts';
import { decide } from './decide.ts';

export type Input = InputOf<typeof apiVerbs.apply>;
type Order = NonNullable<Wanted['order']>;

export const hasStarted = (roll: Roll): boolean =>
  roll.tour?.hasChanged || !beforeStart.includes(phaseOf(roll));

/** The queued rolls that would lead away from the file. It throws if to oppose one of them would be a downgrade. */
export function rivalsOf({ spec, allowDowngrade, id }: Input, serving: ClusterSpec, queued: Roll[]): Roll[] {
  return queued.filter((roll) => {
    const { operation } = roll;
    const file = fileOf(operation);
    if (operation.id === id || (file && canonicalJson(file.spec) === canonicalJson(spec))) return false;
    const asked = file?.spec.version ?? targetOf(operation).version ?? spec.version;
    // Which patch a minor stands for is not known until its roll starts.
    const version = fits(spec.version, asked) ? spec.version : earliestOf(asked);
    // A file that is out of date must not call off a newer version which someone has asked for by other means.
    if (!allowDowngrade && (!file || hasStarted(roll)))
      refuseDowngrade(spec, version, `is being taken by roll ${operation.id} to`);
    // A roll to an older version than the file's may be a step on the way, unless the file's version serves already.
    const order = compareVersions(versionFor(spec, version), version);
    return (
      file !== undefined || order < 0 || (order > 0 && versionFor(spec, serving.version) === serving.version)
    );
  });
}

/** The roll that leads to the file, without its generation. It throws if its options or its id cannot be used. */
export async function orderFor(
  scheduler: Scheduler,
  input: Signed<Input>,
  reason: string,
): Promise<Order | undefined> {
  const { spec, id, repair, force, now, canary, login, requestedBy } = input;
  const request = {
    id,
    kind: 'cluster',
    repair,
    force,
    now,
    canary,
    login,
    requestedBy,
    requestedAt: timestamp(),
    reason,
  } as const;
  const order = { operation: operationFor(request), digest: digestOfRequest(request, spec) };
  const isReported = await checkId(scheduler, spec.name, id, { request, digest: order.digest });
  return isReported ? undefined : order;
}

/** An `apply` call: its id, and the wanted spec as it was when the call was first heard. */
export interface Applying {
  call: string;
  seen: Wanted | undefined;
  /** The fleet roll whose turn it is, if any. */
  fleet?: string;
}

/** A second scheduler may still be at work on a call that has long been answered. It must not undo a later file. */
export async function requireLatest(
  scheduler: Scheduler,
  { call, seen, fleet }: Applying,
  known: Wanted | undefined,
  spec: ClusterSpec,
): Promise<void> {
  if (fleet) await requireTurn(scheduler, spec.name, fleet);
  if (!known || [call, seen?.appliedBy].includes(known.appliedBy)) return;
  if (canonicalJson(known.spec) !== canonicalJson(spec))
    throw new BatonError('Busy', `another file has just been applied to ${spec.name}, and this one was not`);
}

/** Writes what `change` makes of the wanted spec, once for each call, and only if no later file has come. Returns whether this call's write stands. */
async function write(
  scheduler: Scheduler,
  spec: ClusterSpec,
  applying: Applying,
  change: (known: Wanted | undefined) => Wanted | undefined,
): Promise<boolean> {
  const stored = await scheduler.wanted.change(spec.name, async (known) => {
    if (known?.appliedBy === applying.call) return undefined;
    await requireLatest(scheduler, applying, known, spec);
    const next = change(known);
    return next && { ...next, appliedBy: applying.call };
  });
  return stored?.appliedBy === applying.call;
}

/** Stores the file as wanted, with its roll. The same file and options again are the same generation. */
export function want(
  scheduler: Scheduler,
  { spec, allowDowngrade }: Input,
  order: Order,
  applying: Applying,
): Promise<boolean> {
  return write(scheduler, spec, applying, (known) => {
    const generation = (known?.generation ?? 0) + Number(known?.order?.digest !== order.digest);
    const operation = { ...order.operation, file: { spec, generation, allowDowngrade } };
    return { generation, spec, served: false, order: { ...order, operation } };
  });
}

/**
 * Notes a file that needs no roll. It is a new generation if `isNew`. Otherwise only the call is noted, so that an
 * earlier call which has stalled cannot follow it.
 */
export function noteServing(
  scheduler: Scheduler,
  spec: ClusterSpec,
  { generation, isNew }: { generation: number | undefined; isNew: boolean },
  applying: Applying,
): Promise<boolean> {
  return write(scheduler, spec, applying, (known) => {
    // A generation that has been written since is the later one, and stands.
    if (known?.order || known?.generation !== generation) return undefined;
    return isNew ? nowServing(known, spec, false) : known && { ...known, spec };
  });
}

/** Calls off those of the rivals that a request has queued. The others give way to a later generation by themselves. */
export async function callOffRequests(
  scheduler: Scheduler,
  { spec, login, requestedBy }: Signed<Input>,
  rivals: Roll[],
): Promise<void> {
  for (const { operation } of rivals.filter((each) => !fileOf(each.operation)))
    await decide(
      scheduler,
      'abort',
      { cluster: spec.name, id: operation.id, login, requestedBy },
      beforeStart,
    ).catch(
      // It has started or ended meanwhile, and the file's own roll will follow it.
      (error) => hasCode(error, 'WrongPhase', 'UnknownRoll') || Promise.reject(error),
    );
}
