import type { apiVerbs } from '../../../shared/contract/api.ts';
import type { Check, Forecast } from '../../../shared/contract/check.ts';
import type { HostVerbs, Plan } from '../../../shared/contract/host.ts';
import { replicasIn } from '../../../shared/contract/lineup.ts';
import type { NodeGroup } from '../../../shared/contract/nodes.ts';
import { withBlocked } from '../../../shared/contract/nodes.ts';
import {
  heedsWindows,
  isUrgent,
  type SlotChange,
  slotChangeFor,
} from '../../../shared/contract/operation.ts';
import { changesMinor } from '../../../shared/contract/plan.ts';
import type { CallContext, InputOf, OutputOf } from '../../../shared/contract/verbs.ts';
import { minorsBetween } from '../../../shared/contract/version.ts';
import { nextOpening } from '../../../shared/contract/window.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { askHost, fetchOptions } from '../hosts/calls.ts';
import { hostOf } from '../hosts/census.ts';
import { lineupOf } from '../hosts/replicas.ts';
import {
  checkOf,
  clusterChecks,
  endpointProblem,
  refusalBy,
  versionProblem,
} from '../operations/checks/checks.ts';
import { targetNotices } from '../operations/checks/notices.ts';
import { kubeletSkew } from '../operations/checks/skew.ts';
import type { Scheduler } from '../storage.ts';

type Proposal = InputOf<typeof apiVerbs.plan>;
type Survey = OutputOf<HostVerbs['tenant-watcher']['survey']>;

function stepsOf(operation: SlotChange, plan: Plan, replicas: number): string[] {
  const { from, to, toVersion, emulates, ahead = [] } = plan;
  const { pause, canary, soak } = operation.options;
  const raisesMinor = minorsBetween(plan.fromActsAs, plan.toActsAs) > 0;
  const steps = [
    changesMinor(plan) && 'back up the store',
    `start ${toVersion}${emulates ? `, emulating ${emulates},` : ''} in slot ${to}, and prove it`,
    pause && 'pause until `baton promote`',
    canary &&
      `send ${canary} of the ${raisesMinor ? 'reads' : 'requests'} to slot ${to}, and abort if it fails more of them`,
    `switch the front to slot ${to}, move the controllers, and retire slot ${from}`,
    soak &&
      `watch slot ${to} for ${soak}, and ${raisesMinor ? 'report if it goes bad: without --reversible there is no way back but the backup' : 'roll back if it goes bad'}`,
    replicas > 1 && 'roll each other replica to match, one after another',
    ...ahead.map((version) => `check, back up and roll again, to ${version}`),
  ];
  return steps.filter((each) => typeof each === 'string');
}

function windowCheck(operation: SlotChange, { windows }: Plan): Check {
  const now = Date.now();
  const opensAt = nextOpening(windows, now);
  if (opensAt === now)
    return {
      name: 'window',
      level: 'ok',
      message: windows ? 'a maintenance window is open' : 'the cluster may roll at any time',
    };
  return {
    name: 'window',
    level: 'notice',
    message: `the next maintenance window opens at ${timestamp(opensAt)}, and the roll ${heedsWindows(operation) ? 'waits until then' : 'does not wait'}`,
  };
}

function insideChecks(operation: SlotChange, plan: Plan, survey: Survey): Check[] {
  const { working, examples, kubelets, advertised, nodes } = survey;
  const stop = plan.ahead
    ?.map((toVersion) => kubeletSkew({ ...plan, toVersion, toActsAs: toVersion }, kubelets))
    .find(Boolean);
  const nodeCheck = checkOf(
    'kubelets',
    kubeletSkew(plan, kubelets),
    `the kubelets of ${nodes} nodes fit the target`,
  );
  return [
    stop && nodeCheck.level === 'ok'
      ? { ...nodeCheck, level: 'notice', message: `the roll will stop on its way: ${stop.message}` }
      : nodeCheck,
    ...(isUrgent(operation)
      ? []
      : [checkOf('endpoint', endpointProblem(survey), `the kubernetes endpoint is ${advertised}`)]),
    {
      name: 'pods',
      level: working > 0 ? 'notice' : 'ok',
      message: working > 0 ? `${working} are working, such as ${examples.join(', ')}` : 'none is working',
    },
    ...clusterChecks(plan, survey),
  ];
}

/** The first minor that each group blocks: the roll's own, or else the one after it. */
function nodesFor(
  { distribution, fromActsAs, toActsAs, ahead }: Plan,
  { nodeGroups = [] }: Survey,
): NodeGroup[] {
  if (distribution === 'custom') return nodeGroups;
  const later = withBlocked(nodeGroups, ahead?.at(-1) ?? toActsAs);
  return withBlocked(nodeGroups, fromActsAs).map((each, at) => ({
    ...each,
    blocks: each.blocks ?? later[at]?.blocks,
  }));
}

export const changeFor = ({ cluster: _, ...fields }: Proposal): SlotChange =>
  slotChangeFor({ ...fields, id: 'plan' });

/** What a roll would do, and how its checks stand now. */
export async function foresee(
  scheduler: Scheduler,
  cluster: string,
  operation: SlotChange,
  context: CallContext,
): Promise<Forecast> {
  const host = await hostOf(scheduler, cluster);
  const plan = await askHost(
    scheduler,
    host,
    ['slot-placer', 'preview'],
    { cluster, operation },
    fetchOptions(scheduler, context),
  );
  const survey = await askHost(
    scheduler,
    host,
    ['tenant-watcher', 'survey'],
    { cluster },
    { ...fetchOptions(scheduler), timeoutMs: scheduler.config.bounds.gate, bound: 'gate' },
  ).catch((error): string => messageOf(error));
  const inside: Check[] =
    typeof survey === 'string'
      ? [{ name: 'answers', level: isUrgent(operation) ? 'notice' : 'blocking', message: survey }]
      : insideChecks(operation, plan, survey);
  const { fromVersion, toVersion } = plan;
  const checks = [
    checkOf('skew', versionProblem(operation, plan), `${fromVersion} may roll to ${toVersion}`),
    ...targetNotices(plan, Date.now()),
    ...inside,
    ...(plan.checks ?? []),
    windowCheck(operation, plan),
  ];
  return {
    cluster,
    fromVersion,
    toVersion: plan.ahead?.at(-1) ?? toVersion,
    steps: stepsOf(operation, plan, replicasIn(await lineupOf(scheduler, cluster), 'serving').length),
    checks,
    nodes: typeof survey === 'string' ? undefined : nodesFor(plan, survey),
    allowed: !refusalBy(operation, checks),
  };
}
