// For `baton apply --diff`: the checks that an apply would meet, made without changing a cluster.

import type { apiVerbs } from '../../../shared/contract/api.ts';
import { versionFor } from '../../../shared/contract/channel.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { slotChangeFor } from '../../../shared/contract/operation.ts';
import type { CallContext, InputOf } from '../../../shared/contract/verbs.ts';
import { type Failure, failureOf, hasCode } from '../../../shared/system/errors.ts';
import { askHost, type Description, fetchOptions } from '../hosts/calls.ts';
import type { Placed } from '../operations/changes.ts';
import { changesBetween, hasSeveralHosts, hostsOf, needsSlot } from '../operations/changes.ts';
import { refusalBy } from '../operations/checks/checks.ts';
import { serverSkew } from '../operations/checks/skew.ts';
import { forOneHost } from '../operations/phases/checking.ts';
import type { Scheduler } from '../storage.ts';
import { forAnyHost } from '../tour/seats.ts';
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
export async function refusalOfRoll(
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
