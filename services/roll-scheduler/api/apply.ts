// `baton apply`: stores a cluster file as the wanted spec, and sets off the work that follows from it.
import type { apiVerbs, SpecChange } from '../../../shared/contract/api.ts';
import { policyOf } from '../../../shared/contract/cluster.ts';
import { newRollId, operationFor, targetOf } from '../../../shared/contract/operation.ts';
import { canonicalJson, digestOfRequest } from '../../../shared/contract/request-identity.ts';
import type { CallContext, InputOf, OutputOf } from '../../../shared/contract/verbs.ts';
import { compareVersions } from '../../../shared/contract/version.ts';
import { BatonError, hasCode } from '../../../shared/system/errors.ts';
import { askHost, type Description, describeOn } from '../hosts/calls.ts';
import { hostForFile } from '../hosts/placement.ts';
import { changesBetween, needsRoll, refuseDowngrade } from '../operations/changes.ts';
import { phaseOf } from '../operations/machine.ts';
import { fileOf, type Roll } from '../operations/state.ts';
import { beforeStart } from '../operations/steer.ts';
import { pursue } from '../queue/pursue.ts';
import { checkId } from '../queue/queue.ts';
import { matches, nowServing } from '../queue/wanted.ts';
import { queuedRolls, type Scheduler, type Wanted } from '../storage.ts';
import { decide } from './decide.ts';
import { refusalOfRoll, vetOn } from './dry-run.ts';
import { perform } from './perform.ts';

type Input = InputOf<typeof apiVerbs.apply>;
type Order = NonNullable<Wanted['order']>;
type Output = OutputOf<typeof apiVerbs.apply>;

function describeIfKnown(
  scheduler: Scheduler,
  host: string,
  cluster: string,
): Promise<Description | undefined> {
  return describeOn(scheduler, host, cluster).catch((error) => {
    if (hasCode(error, 'UnknownCluster')) return undefined;
    if (!hasCode(error, 'Unreachable')) throw error;
    throw new BatonError(
      'Unreachable',
      `${cluster} is on host ${host}, whose slot-placer does not answer: run \`baton up\` there. If the host is gone for good, ` +
        `restore ${cluster} on another, or free its name with \`baton hosts forget ${host}\``,
    );
  });
}

async function create(
  scheduler: Scheduler,
  host: string,
  { spec, repair, requestedBy }: Input,
  context: CallContext,
): Promise<void> {
  const asker = { id: `create-${newRollId()}`, requestedBy, reason: 'baton apply' };
  await perform(scheduler, { cluster: spec.name, host }, { ...asker, kind: 'create', spec, repair }, context);
}

const hasStarted = (roll: Roll): boolean => !beforeStart.includes(phaseOf(roll));

/** The queued rolls that would lead away from the file. It throws if to oppose one of them would be a downgrade. */
function rivalsOf({ spec, allowDowngrade, id }: Input, queued: Roll[]): Roll[] {
  return queued.filter((roll) => {
    const { operation } = roll;
    const file = fileOf(operation);
    if (operation.id === id || (file && canonicalJson(file.spec) === canonicalJson(spec))) return false;
    const version = file?.spec.version ?? targetOf(operation).version ?? spec.version;
    // A file that is out of date must not call off a newer version which someone has asked for by other means.
    if (!allowDowngrade && (!file || hasStarted(roll)))
      refuseDowngrade(spec, version, `is being taken by roll ${operation.id} to`);
    return file !== undefined || compareVersions(spec.version, version) < 0;
  });
}

function actionFor({ state }: Description, changes: SpecChange[], rivals: Roll[]): Output['action'] {
  if (needsRoll(changes) || rivals.some(hasStarted)) return 'roll';
  if (state !== 'running') return 'start';
  return changes.length > 0 || rivals.length > 0 ? 'update' : 'none';
}

/** The roll that leads to the file, without its generation. It throws if its options or its id cannot be used. */
async function orderFor(scheduler: Scheduler, input: Input): Promise<Order | undefined> {
  const { spec, id, repair, force, now, canary, requestedBy } = input;
  const request = {
    id,
    kind: 'cluster',
    repair,
    force,
    now,
    canary,
    requestedBy,
    reason: 'baton apply',
  } as const;
  const order = { operation: operationFor(request), digest: digestOfRequest(request, spec) };
  const isReported = await checkId(scheduler, spec.name, id, { request, digest: order.digest });
  return isReported ? undefined : order;
}

/** Stores the file as wanted, with its roll. The same file and options again are the same generation. */
async function want(
  scheduler: Scheduler,
  input: Input,
  order: Order,
  seen: Wanted | undefined,
): Promise<void> {
  const { spec, id, allowDowngrade } = input;
  await scheduler.wanted.change(spec.name, (known) => {
    if (known?.orderedBy === id) return undefined;
    // This call may have been paused, and must not undo a file that came after it.
    if (known?.orderedBy !== seen?.orderedBy && known?.order?.digest !== order.digest)
      throw new BatonError(
        'Busy',
        `another file has just been applied to ${spec.name}, and this one was not`,
      );
    const generation = (known?.generation ?? 0) + Number(known?.order?.digest !== order.digest);
    const operation = { ...order.operation, file: { spec, generation, allowDowngrade } };
    return { generation, spec, served: false, orderedBy: id, order: { ...order, operation } };
  });
}

/** Calls off those of the rivals that a request has queued. The others give way to a later generation by themselves. */
async function callOffRequests(
  scheduler: Scheduler,
  { spec, requestedBy }: Input,
  rivals: Roll[],
): Promise<void> {
  for (const { operation } of rivals.filter((each) => !fileOf(each.operation)))
    await decide(
      scheduler,
      'abort',
      { cluster: spec.name, id: operation.id, requestedBy },
      beforeStart,
    ).catch(
      // It has started or ended meanwhile, and the file's own roll will follow it.
      (error) => hasCode(error, 'WrongPhase', 'UnknownRoll') || Promise.reject(error),
    );
}

export async function apply(scheduler: Scheduler, input: Input, context: CallContext): Promise<Output> {
  const { spec, dryRun } = input;
  const cluster = spec.name;
  const host = await hostForFile(scheduler, spec, dryRun);
  // Read before the host is asked, so that a roll which ends meanwhile shows in one of the two.
  const { value: wanted, revision } = await scheduler.wanted.get(cluster);
  const queued = await queuedRolls(scheduler, cluster);
  const existing = await describeIfKnown(scheduler, host, cluster);
  if (!existing) {
    if (spec.host && spec.host !== host)
      throw new BatonError(
        'Busy',
        `the name ${cluster} is taken on host ${host}, so this file was not applied`,
      );
    await (dryRun
      ? vetOn(scheduler, host, spec, false, context)
      : create(scheduler, host, { ...input, repair: false }, context));
    return { action: 'create', changes: [] };
  }

  const { spec: serving, front, state, createdAt } = existing;
  const changes = changesBetween(serving, { ...front, host }, spec);
  if (state === 'creating' && !createdAt && changes.length > 0)
    throw new BatonError(
      'Busy',
      `${cluster} is being created from another file, so this one was not applied`,
    );
  if (!input.allowDowngrade) refuseDowngrade(spec, serving.version, 'runs');
  const rivals = rivalsOf(input, queued);
  const action = actionFor(existing, changes, rivals);
  const replaced = rivals.filter((roll) => !hasStarted(roll)).map(({ operation }) => operation.id);
  const result = { action, changes, ...(replaced.length > 0 && { replaced }) };
  if (dryRun) {
    if (needsRoll(changes))
      return { ...result, refusal: await refusalOfRoll(scheduler, host, existing, input, context) };
    if (changes.length > 0) await vetOn(scheduler, host, spec, true, context);
    return result;
  }

  // A rival may start at any moment. The file's own roll then follows it, and does nothing if there is nothing to do.
  const needsOrder = action === 'roll' || rivals.length > 0 || wanted?.order !== undefined;
  const order = needsOrder ? await orderFor(scheduler, input) : undefined;
  if (state !== 'running') await create(scheduler, host, { ...input, spec: serving }, context);
  // A roll keeps to the windows that the host has, so new windows are set without waiting for the roll.
  const policy = needsRoll(changes) ? { ...policyOf(serving), windows: spec.windows } : policyOf(spec);
  if (canonicalJson(policy) !== canonicalJson(policyOf(serving)))
    await askHost(scheduler, host, ['slot-placer', 'update'], { cluster, ...policy });

  const isNoted = wanted?.served && matches(existing, host, wanted);
  if (order) {
    await want(scheduler, input, order, wanted);
    await callOffRequests(scheduler, input, rivals);
    await pursue(scheduler, cluster);
  } else if (!needsOrder && (changes.length > 0 || (state === 'running' && !isNoted))) {
    // If another call has written a generation since, that is the later one and stands.
    const present = state === 'running' ? { value: wanted, revision } : await scheduler.wanted.get(cluster);
    if (!present.value?.order)
      await scheduler.wanted.swap(cluster, present.revision, nowServing(present.value, spec, false));
  }
  return result;
}
