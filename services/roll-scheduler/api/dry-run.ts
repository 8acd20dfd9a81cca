// For `baton apply --diff`: the checks that an apply would meet, made without changing a cluster.

import type { apiVerbs, SpecChange } from '../../../shared/contract/api.ts';
import { versionFor } from '../../../shared/contract/channel.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { slotChangeFor } from '../../../shared/contract/operation.ts';
import { canonicalJson } from '../../../shared/contract/request-identity.ts';
import type { CallContext, InputOf } from '../../../shared/contract/verbs.ts';
import { type Failure, failureOf, hasCode } from '../../../shared/system/errors.ts';
import { askHost, type Description, describeOn, fetchOptions } from '../hosts/calls.ts';
import type { Placed } from '../operations/changes.ts';
import { changesBetween, hasSeveralHosts, hostsOf, needsSlot } from '../operations/changes.ts';
import { refusalBy } from '../operations/checks/checks.ts';
import { serverSkew } from '../operations/checks/skew.ts';
import { forOneHost } from '../operations/phases/checking.ts';
import type { Scheduler } from '../storage.ts';
import { forAnyHost } from '../tour/seats.ts';
import { replicasOf, type Survey } from '../tour/survey.ts';
import { foresee } from './plan.ts';

export async function vetOn(
  scheduler: Scheduler,
  host: string,
  { hosts: _, ...spec }: ClusterSpec,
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

/** Why the roll to a file would be refused, if it would. */
async function refusalOfRoll(
  scheduler: Scheduler,
  host: string,
  { spec: serving, state }: Description,
  { spec, repair, force, now, canary }: InputOf<typeof apiVerbs.apply>,
  context: CallContext,
): Promise<Failure | undefined> {
  try {
    if (state === 'running') {
      const version = versionFor(spec, serving.version) === serving.version ? undefined : spec.version;
      const file = { spec, generation: 0, allowDowngrade: true };
      const operation = forOneHost({
        ...slotChangeFor({ id: 'plan', version, repair, force, now, canary }),
        ...{ file },
      });
      return refusalBy(operation, (await foresee(scheduler, spec.name, operation, context)).checks);
    }
    await vetOn(scheduler, host, spec, false, context);
    const [fromVersion, toVersion] = [serving.version, versionFor(spec, serving.version)];
    return serverSkew({ fromVersion, toVersion, fromActsAs: fromVersion, toActsAs: toVersion });
  } catch (error) {
    // These say nothing of the file.
    if (hasCode(error, 'Unreachable', 'Timeout', 'ProtocolMismatch')) throw error;
    return failureOf(error);
  }
}

/** The part of a file that a host can try out, since neither a change of hosts nor a restart of etcd comes first. */
export function previewable(
  serving: ClusterSpec,
  placed: Placed,
  file: ClusterSpec,
): ClusterSpec | undefined {
  const present = hostsOf(placed);
  const { hosts = present } = file;
  const isMoving = hosts.length === 1 && hosts.join() !== present.join();
  if (isMoving) return undefined;
  const version = present.length > 1 ? serving.store.version : file.store.version;
  const spec = hasSeveralHosts(placed.lineup)
    ? { ...forAnyHost(file), store: { ...file.store, version } }
    : file;
  return needsSlot(changesBetween(serving, placed, spec)) ? spec : undefined;
}

/** Why a file for a cluster that exists would be refused. It throws what an apply would throw, before any roll. */
export async function refusalOfFile(
  scheduler: Scheduler,
  { existing, placed, changes }: { existing: Description; placed: Placed; changes: SpecChange[] },
  input: InputOf<typeof apiVerbs.apply>,
  context: CallContext,
): Promise<Failure | undefined> {
  const tried = previewable(existing.spec, placed, input.spec);
  const renewsEtcd = hasSeveralHosts(placed.lineup) && changes.some(({ field }) => field === 'store.version');
  if (renewsEtcd || (!tried && changes.length > 0))
    await vetOn(scheduler, placed.host, input.spec, true, context);
  return tried && refusalOfRoll(scheduler, placed.host, existing, { ...input, spec: tried }, context);
}

/** Replicas can differ after a roll that was cut short. This gives what the file changes on those unlike `asked`, beyond `known`. */
export async function changesOnReplicas(
  scheduler: Scheduler,
  survey: Survey | undefined,
  asked: string,
  file: ClusterSpec,
  known: SpecChange[],
): Promise<SpecChange[]> {
  const own = survey?.seen[asked]?.report;
  const unlike = (survey ? replicasOf(survey) : []).filter(
    ({ report }) => report && (report.essence !== own?.essence || report.policy !== own.policy),
  );
  const changesOn = async ({ host }: { host: string }): Promise<SpecChange[]> => {
    const { spec, front } = await describeOn(scheduler, host, file.name);
    return changesBetween(spec, { ...front, host, lineup: survey?.lineup }, file)
      .filter((change) => !known.some((each) => canonicalJson(each) === canonicalJson(change)))
      .map((change) => ({ ...change, host }));
  };
  return (await Promise.all(unlike.map(changesOn))).flat();
}
