import { hasCode } from '../../shared/errors.ts';
import { backendOf, type ClusterRecord, expectedMembers, serverOf } from '../../shared/host/record.ts';
import { slotApi } from '../../shared/kube/access.ts';
import { using } from '../../shared/kube/api.ts';
import { readLease } from '../../shared/kube/objects.ts';
import { RelayClient } from '../../shared/relay/client.ts';
import type { ServiceContext } from '../../shared/service.ts';
import { isAlive } from '../../shared/system/procfs.ts';
import { type Installation, leaseAge } from './conditions.ts';
import { driftOf } from './drift.ts';

async function askFront({ layout }: ServiceContext, cluster: string): Promise<string | undefined> {
  try {
    const front = await new RelayClient(layout.relaySocket).find(cluster);
    return front?.failure ? undefined : front?.backend;
  } catch (error) {
    // With no relay there is no backend, which is a finding and not a failure to read.
    if (hasCode(error, 'Unreachable')) return undefined;
    throw error;
  }
}

/** Compares a record with the front, the processes and the controller lease. */
export async function observeInstallation(
  context: ServiceContext,
  record: ClusterRecord,
  signal: AbortSignal,
): Promise<Installation> {
  const frontBackend = await askFront(context, record.name);
  const started = (['a', 'b'] as const).filter((slot) => serverOf(record, slot));
  const activeSlot =
    started.find((slot) => backendOf(record, slot) === frontBackend) ??
    started.find((slot) => slot === record.activeSlot);

  const stack = activeSlot ? expectedMembers(record, activeSlot) : [];
  // A member without a slot that is not in the stack is one that a roll is adding or removing.
  const members = record.members.filter(({ name, slot }) =>
    slot ? slot === activeSlot : stack.includes(name),
  );
  const drifts = await Promise.all(members.map(driftOf));
  // During a handover the controllers belong to neither slot for a moment.
  const handingOver = record.activeSlot === record.roll?.to || record.roll?.stage === 'undoing';
  const expected = handingOver ? [] : stack;
  const missing = expected.find((name) => !members.some((member) => member.name === name));
  const drift = drifts.find(Boolean) ?? (missing && `${missing} is not running`);

  const server = activeSlot && serverOf(record, activeSlot);
  const leases = record.members.flatMap(({ lease, innerLeases }) => lease ?? innerLeases ?? []);
  const renewals =
    server?.ready && isAlive(server.instance)
      ? await using(slotApi(context.layout, record, activeSlot), (api) =>
          Promise.all(leases.map((name) => readLease(api, name, signal))),
        )
      : [];
  const [oldestRenewal] = renewals.flatMap((lease) => lease?.spec?.renewTime ?? []).sort();

  return {
    selectedSlot: record.state === 'running' ? record.activeSlot : undefined,
    activeSlot: record.state === 'running' ? activeSlot : undefined,
    frontBackend,
    drift,
    lease: leaseAge(oldestRenewal, Date.now(), context.config.bounds.leaseStale),
  };
}
