// For `baton apply --diff`: the checks that an apply would meet, made without changing a cluster.
import type { Check } from '../../../shared/contract/check.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { RollRequest } from '../../../shared/contract/request.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { type ErrorCode, type Failure, failureOf, hasCode } from '../../../shared/system/errors.ts';
import { askHost, type Description, fetchOptions } from '../hosts/calls.ts';
import { serverSkew } from '../operations/checks/skew.ts';
import type { Scheduler } from '../storage.ts';
import { foresee } from './plan.ts';

/** The code with which a roll fails at a check, where that is not `CheckFailed`. */
const codes: Record<string, ErrorCode> = {
  skew: 'VersionSkew',
  kubelets: 'VersionSkew',
  endpoint: 'EndpointMismatch',
  connections: 'DatabaseFull',
  answers: 'NotAnswering',
};

export async function vetOn(
  scheduler: Scheduler,
  host: string,
  spec: ClusterSpec,
  policyOnly: boolean,
  context: CallContext,
): Promise<void> {
  await askHost(
    scheduler,
    host,
    ['slot-placer', 'vet'],
    { spec, policyOnly },
    fetchOptions(scheduler, context),
  );
}

function failureAt(checks: Check[]): Failure {
  const blocking = checks.find(({ level }) => level === 'blocking');
  if (blocking) return { code: codes[blocking.name] ?? 'CheckFailed', message: blocking.message };
  const objections = checks
    .filter(({ level }) => level === 'advisory')
    .map(({ name, message }) => `${name}: ${message}`);
  return { code: 'CheckFailed', message: `${objections.join('. ')}. To roll all the same, pass --force` };
}

/** Why the roll to a file would be refused, if it would. */
export async function refusalOfRoll(
  scheduler: Scheduler,
  host: string,
  { spec: serving, state }: Description,
  spec: ClusterSpec,
  fields: Partial<RollRequest>,
  context: CallContext,
): Promise<Failure | undefined> {
  try {
    if (state === 'running') {
      const { allowed, checks } = await foresee(scheduler, { ...fields, cluster: spec.name }, context, spec);
      return allowed ? undefined : failureAt(checks);
    }
    await vetOn(scheduler, host, spec, false, context);
    const [fromVersion, toVersion] = [serving.version, spec.version];
    return serverSkew({ fromVersion, toVersion, fromActsAs: fromVersion, toActsAs: toVersion });
  } catch (error) {
    // These say nothing of the file.
    if (hasCode(error, 'Unreachable', 'Timeout')) throw error;
    return failureOf(error);
  }
}
