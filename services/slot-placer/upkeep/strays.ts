import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { otherSlot } from '../../../shared/contract/fields.ts';
import { addons } from '../../../shared/control-plane/addons/index.ts';
import type { Member } from '../../../shared/control-plane/members/member.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { stopMember } from '../../../shared/control-plane/members/stop.ts';
import { isSpare } from '../../../shared/control-plane/stores/change/other-store.ts';
import { setOf } from '../../../shared/host/keys.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import { expectedMembers, type MemberRecord, memberOf } from '../../../shared/host/record.ts';
import { storeRoute } from '../../../shared/host/relay/protocol.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { nextBeat } from '../../../shared/system/time.ts';
import type { Cluster } from '../lifecycle/cluster.ts';

/** The members without a slot that the serving spec does not have: a roll removed them, or failed to add them. */
export function straysOf({ record }: Cluster): MemberRecord[] {
  const expected = expectedMembers(record);
  return record.members.filter(
    ({ name, slot }) => !slot && !expected.includes(name) && !(record.storeChange && isSpare(name)),
  );
}

export async function stopShared(cluster: Cluster, name: string): Promise<void> {
  await cluster.tending(name).cancel('the stack has changed');
  const running = memberOf(cluster.record, name, undefined);
  if (!running) return;
  await Object.values(addons)
    .find((each) => each.name === name)
    ?.withdraw?.(new Slot(cluster))
    .catch((error) =>
      cluster.host.log.warn(
        { cluster: cluster.name, member: name },
        `could not withdraw it: ${messageOf(error)}`,
      ),
    );
  await stopMember(cluster, running);
}

export async function stopStrays(cluster: Cluster): Promise<void> {
  for (const { name } of straysOf(cluster).reverse()) await stopShared(cluster, name);
}

/** Until when a relay that had no stray route is not asked again. Each roll makes a new record. */
const tidyUntil = new WeakMap<ClusterRecord, number>();
/** A relay that could not write its file gets a closed route back when it starts again. */
const tidyForMs = 60_000;

/** The idle slot's route to its store is left open if the relay was down, or could not write, at a roll's end. */
export async function closeStrayRoute(cluster: Cluster): Promise<void> {
  const { relay } = cluster.host;
  const route = (): string => storeRoute(cluster.name, otherSlot(cluster.record.activeSlot));
  const { record } = cluster;
  if (performance.now() < (tidyUntil.get(record) ?? 0)) return;
  const routes = await relay.send('list', {}).catch(() => undefined);
  if (!routes) return;
  if (!routes.some((each) => each.route === route()))
    return void tidyUntil.set(record, nextBeat(performance.now(), tidyForMs));
  await cluster.commands.run(async () => {
    if ((cluster.record.roll?.stage ?? 'claimed') === 'claimed')
      await relay.send('close', { route: route() });
  });
}

export function isChanged(member: Member, from: ClusterSpec, to: ClusterSpec): boolean {
  return member.settings?.(from) !== member.settings?.(to);
}

/** At a roll's end, fits the members without a slot to the spec that serves. The supervisor starts a changed one again. */
export async function alignExtras(cluster: Cluster): Promise<void> {
  const { record, roll, host } = cluster;
  const slot = new Slot(cluster);
  await stopStrays(cluster);
  const other = record.slots[otherSlot(record.activeSlot)];
  // An add-on gets its certificates as it starts.
  const hasNewCa = other && setOf(other, 'ca').issuer !== setOf(slot.config, 'ca').issuer;
  for (const addon of Object.values(addons)) {
    if (!other?.stack?.includes(addon.name)) continue;
    if (!expectedMembers(record).includes(addon.name)) {
      // It may be down, and so no stray, and still have left something in the cluster.
      await stopShared(cluster, addon.name);
      await addon
        .leave?.(slot)
        .catch((error) =>
          host.log.warn(
            { cluster: cluster.name, member: addon.name },
            `could not clean up: ${messageOf(error)}`,
          ),
        );
    } else if (record.activeSlot === roll.to && (hasNewCa || isChanged(addon, other.spec, slot.spec))) {
      await stopShared(cluster, addon.name);
    }
  }
}
