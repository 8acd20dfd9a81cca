import type { SlotName } from '../../contract/fields.ts';
import type { ClusterRecord, MemberRecord } from '../../host/record.ts';
import { storeRoute } from '../../host/relay/protocol.ts';
import type { ClusterHandle } from '../cluster.ts';

interface StopOptions {
  graceMs?: number;
  /** The member has had its signal. A second signal makes a Kubernetes program exit on the spot. */
  signalled?: boolean;
  /** A further change to the record, made in the same write. */
  also?: (draft: ClusterRecord) => void;
}

/** Stops a member if it runs, confirms that it is dead, and takes it off the record. */
export async function stopMember(
  cluster: ClusterHandle,
  member: MemberRecord,
  options: StopOptions = {},
): Promise<{ killed: boolean }> {
  const { runner, config } = cluster.host;
  const { instance, stopSignal, slot, role } = member;
  if (!options.signalled) runner.signal(instance, stopSignal);
  const flushesData = !slot && (role === 'store' || role === 'vault');
  const result = await runner.awaitExit(
    instance,
    options.graceMs ?? (flushesData ? config.bounds.stop : config.bounds.stopUnanswering),
  );
  cluster.update((draft) => {
    draft.members = draft.members.filter(
      (each) => each.instance.pid !== instance.pid || each.name !== member.name,
    );
    options.also?.(draft);
  });
  return result;
}

const stopOrder: MemberRecord['role'][] = [
  'link',
  'addon',
  'controller',
  'server',
  'tunnel',
  'vault',
  'store',
];

/** Stops a slot's members (or, for no slot, the shared ones) in the reverse of their starting order. */
export async function stopMembers(
  cluster: ClusterHandle,
  slot: SlotName | undefined,
  roles = stopOrder,
): Promise<void> {
  for (const role of roles) {
    const members = cluster.record.members.filter((each) => each.slot === slot && each.role === role);
    for (const member of members.reverse()) await stopMember(cluster, member);
  }
}

export async function clearSlot(cluster: ClusterHandle, slot: SlotName): Promise<void> {
  await stopMembers(cluster, slot);
  // If the relay is down, the supervisor closes it later.
  await cluster.host.relay.send('close', { route: storeRoute(cluster.name, slot) }).catch(() => {});
}

/** Stops everything: the links and add-ons, the slots, the front, then the vault and the store. */
export async function stopStack(
  cluster: ClusterHandle,
  { closeFront }: { closeFront: boolean },
): Promise<void> {
  await stopMembers(cluster, undefined, ['link', 'addon']);
  await clearSlot(cluster, 'b');
  await clearSlot(cluster, 'a');
  // front-agent closes it too, if it is there to see the record change.
  if (closeFront) await cluster.host.relay.send('close', { route: cluster.name }).catch(() => {});
  await stopMembers(cluster, undefined);
}
