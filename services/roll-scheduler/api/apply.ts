// `baton apply`: stores a cluster file as the wanted spec, and sets off the work that follows from it.

import type { apiVerbs, SpecChange } from '../../../shared/contract/api.ts';
import { versionFor } from '../../../shared/contract/channel.ts';
import type { OutputOf } from '../../../shared/contract/verbs.ts';
import { BatonError, hasCode } from '../../../shared/system/errors.ts';
import { type Description, describeOn } from '../hosts/calls.ts';
import { undoPlacement } from '../hosts/index-updates.ts';
import { hostForFile } from '../hosts/placement.ts';
import { noteLineup, surveyReplicas } from '../hosts/replicas.ts';
import { vetFirstHosts, vetHosts } from '../hosts/vetting.ts';
import {
  changesBetween,
  hasSeveralHosts,
  hostsOf,
  needsRoll,
  refuseDowngrade,
} from '../operations/changes.ts';
import type { Roll } from '../operations/state.ts';
import { pursue } from '../queue/pursue.ts';
import { matches } from '../queue/wanted.ts';
import { queuedRolls, queueOf, type Scheduler } from '../storage.ts';
import type { Survey } from '../tour/survey.ts';
import { differIn, isHalfStopped, isUnsettled, newest, replicasOf } from '../tour/survey.ts';
import { changesOnReplicas, refusalOfFile, vetOn } from './dry-run.ts';
import { type Caller, idFor, originFor, perform } from './perform.ts';
import { namesGuess, vetPolicy, withPolicy } from './policy.ts';
import {
  callOffRequests,
  hasStarted,
  type Input,
  noteServing,
  orderFor,
  requireLatest,
  rivalsOf,
  want,
} from './want.ts';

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
  context: Caller,
): Promise<void> {
  const asker = originFor('create', context, requestedBy, 'baton apply');
  await perform(
    scheduler,
    { cluster: spec.name, host },
    { ...asker, kind: 'create', spec, repair, fleet: context.fleet },
    context,
  ).catch(async (error) => {
    // If another scheduler has run this create, the index was written again here after that had cleaned up.
    if ((await queueOf(scheduler, spec.name)).length === 0) await undoPlacement(scheduler, spec.name, host);
    throw error;
  });
}

/** Whether the replicas need a tour although no slot may change: etcd must restart on each in turn, or they differ. */
function needsTour(survey: Survey | undefined, { state }: Description, changes: SpecChange[]): boolean {
  if (!survey) return false;
  const restartsStore = replicasOf(survey).length > 1 && changes.some(({ field }) => field === 'storeQuota');
  return restartsStore || (state === 'running' && isUnsettled(survey));
}

function actionFor(
  { state }: Description,
  differs: boolean,
  rolls: boolean,
  rivals: Roll[],
): Output['action'] {
  if (rolls || rivals.some(hasStarted)) return 'roll';
  if (state !== 'running') return 'start';
  return differs || rivals.length > 0 ? 'update' : 'none';
}

export async function apply(
  scheduler: Scheduler,
  input: Input,
  context: Caller,
  reason = 'baton apply',
): Promise<Output> {
  const { spec, dryRun } = input;
  const cluster = spec.name;
  const { value: seen } = await scheduler.wanted.get(cluster);
  const applying = { call: idFor('apply', context), seen, fleet: context.fleet };
  const host = await hostForFile(scheduler, spec, dryRun, input.placeOn);
  // Read before the host is asked, so that a roll which ends meanwhile shows in one of the two.
  const { value: wanted } = await scheduler.wanted.get(cluster);
  if (!dryRun) await requireLatest(scheduler, applying, wanted, spec);
  const queued = await queuedRolls(scheduler, cluster);
  const described = await describeIfKnown(scheduler, host, cluster);
  if (!described) {
    if (!(spec.hosts ?? [spec.host ?? host]).includes(host))
      throw new BatonError(
        'Busy',
        `the name ${cluster} is taken on host ${host}, so this file was not applied`,
      );
    await vetFirstHosts(scheduler, host, spec, dryRun, context);
    await (dryRun
      ? vetOn(scheduler, host, spec, false, context)
      : create(scheduler, host, { ...input, repair: false }, context));
    const { version, hosts = [host] } = spec;
    const foreseen = { host, hosts, fromVersion: version, toVersion: version, isNoted: false };
    return { action: 'create', changes: [], ...(dryRun && { foreseen }) };
  }

  const { spec: serving, front, createdAt, lineup } = described;
  await noteLineup(scheduler, cluster, lineup, host);
  const survey = hasSeveralHosts(lineup) ? await surveyReplicas(scheduler, cluster, lineup) : undefined;
  const state = survey && isHalfStopped(survey) ? 'stopped' : described.state;
  const existing = { ...described, state };
  const placed = { ...front, host, lineup };
  const changes = changesBetween(serving, placed, spec);
  if (state === 'creating' && !createdAt && changes.some(({ field }) => field !== 'hosts'))
    throw new BatonError(
      'Busy',
      `${cluster} is being created from another file, so this one was not applied`,
    );
  if (queued.some(({ operation }) => operation.kind === 'delete'))
    throw new BatonError('Busy', `${cluster} is being deleted: apply this file when that has ended`);
  // Replicas that differ are first brought to the newest.
  const runs = (survey && newest(survey)[0]?.report?.version) ?? serving.version;
  if (!input.allowDowngrade) refuseDowngrade(spec, runs, 'runs');
  const rivals = rivalsOf(input, serving, queued);
  const rolls = needsRoll(changes) || needsTour(survey, existing, changes);
  if (rolls) await vetHosts(scheduler, { host, existing, survey }, spec, context);
  // An earlier apply may have been cut short when only some replicas had its policy. In a roll, they differ by design.
  const isUneven =
    survey !== undefined && !rolls && queued.length === 0 && differIn(survey, ({ policy }) => policy);
  if (survey && (isUneven || changes.some(({ field }) => field.startsWith('backup'))))
    await vetPolicy(scheduler, survey, spec, context);
  const action = actionFor(existing, changes.length > 0 || isUneven, rolls, rivals);
  const replaced = rivals.filter((roll) => !hasStarted(roll)).map(({ operation }) => operation.id);
  const result = { action, changes, ...(replaced.length > 0 && { replaced }) };
  const isNoted = wanted?.served === true && matches(existing, host, wanted);
  if (dryRun) {
    const foreseen = {
      host,
      hosts: spec.hosts ?? hostsOf(placed),
      port: front.port,
      fromVersion: runs,
      toVersion: versionFor(spec, runs),
      isNoted: isNoted && !(namesGuess(existing, spec) && !survey),
    };
    return {
      ...result,
      changes: [...changes, ...(await changesOnReplicas(scheduler, survey, host, spec, changes))],
      refusal: await refusalOfFile(scheduler, { existing, placed, changes }, input, context),
      foreseen,
    };
  }

  // A rival may start at any moment. The file's own roll then follows it, and does nothing if there is nothing to do.
  const needsOrder = action === 'roll' || rivals.length > 0 || wanted?.order !== undefined;
  const order = needsOrder
    ? await orderFor(scheduler, { ...input, login: context.login }, reason)
    : undefined;
  if (state !== 'running')
    await create(scheduler, host, { ...input, spec: { ...serving, hosts: undefined } }, context);
  await withPolicy(scheduler, { host, existing, rolls, isUneven }, spec, async () => {
    if (order) return want(scheduler, input, order, applying);
    if (needsOrder) return false;
    const present = state === 'running' ? wanted : (await scheduler.wanted.get(cluster)).value;
    const isNew = changes.length > 0 || (state === 'running' && !isNoted);
    return noteServing(scheduler, spec, { generation: present?.generation, isNew }, applying);
  });
  if (order) {
    await callOffRequests(scheduler, { ...input, login: context.login }, rivals);
    await pursue(scheduler, cluster);
  }
  return result;
}
