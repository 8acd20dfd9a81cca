// Starts the members of a running cluster that are down.

import { isDeepStrictEqual } from 'node:util';
import type { Member } from '../../../shared/control-plane/members/member.ts';
import type { Slot } from '../../../shared/control-plane/members/slot.ts';
import { recorded } from '../../../shared/control-plane/members/start.ts';
import { bringUp, coreMembers, membersOf } from '../../../shared/control-plane/stack.ts';
import { keepsStore, mayServe, serverOf } from '../../../shared/host/record.ts';
import { BatonError, failureOf, hasCode, messageOf } from '../../../shared/system/errors.ts';
import { isAlive } from '../../../shared/system/procfs.ts';
import { redact } from '../../../shared/system/redact.ts';
import { gossip } from '../replicas/peers.ts';

const lookMs = 250;

/** At a boot the vault starts in its turn, but the API does not stay down for it. */
async function boot(slot: Slot, members: Member[], signal: AbortSignal): Promise<void> {
  // The other hosts may have gone on without this one, on a store of their own.
  if (slot.record.replica && !slot.cluster.isRunning(serverOf(slot.record))) await gossip(slot.cluster);
  const all = membersOf(slot.config);
  const vaultAt = all.findLastIndex(({ role }) => role === 'vault');
  if (vaultAt >= 0 && !slot.record.members.some((member) => slot.cluster.isRunning(member))) {
    await bringUp(slot, all.slice(0, vaultAt + 1), signal).catch((error) =>
      slot.host.log.error({ cluster: slot.record.name }, messageOf(error)),
    );
  }
  await bringUp(slot, members, signal);
}

/** If a start fails, the record gets the reason, for the status. */
export async function revive(slot: Slot, members: Member[], cancelled: AbortSignal): Promise<void> {
  const firstDown = (): number =>
    members.findIndex((member) => !slot.cluster.isServing(recorded(slot, member)));
  // A member in its gate may be waiting for an earlier member that has died since. The gate is then called
  // off, so that the earlier member is restarted at once.
  const overtaken = new AbortController();
  let reached = firstDown();
  const timer = setInterval(() => {
    const down = firstDown();
    if (down >= 0 && down < reached)
      overtaken.abort(new BatonError('Cancelled', `${members[down]?.name} has died`));
    reached = Math.max(reached, down);
  }, lookMs);
  try {
    await boot(slot, members, AbortSignal.any([cancelled, overtaken.signal]));
  } catch (error) {
    const down = members[firstDown()];
    const { code, message } = failureOf(error);
    const trouble = down && { member: down.name, failure: { code, message: redact(message) } };
    if (!hasCode(error, 'Cancelled') && !isDeepStrictEqual(trouble, slot.record.trouble))
      slot.cluster.update((draft) => Object.assign(draft, { trouble }));
    throw error;
  } finally {
    clearInterval(timer);
  }
}

/** The members of the control plane to keep running. */
export function supervised(slot: Slot): Member[] {
  const members = coreMembers(slot.config);
  if (!mayServe(slot.record))
    return members.filter(({ role }) => role === 'store' && keepsStore(slot.record));
  // New controllers would take the leases from the adopted ones, which still run.
  if (slot.record.adoption?.processes.some(isAlive))
    return members.filter(({ role }) => role !== 'controller');
  switch (slot.record.roll?.stage) {
    // Until the old server is signalled, a death in the new slot undoes the roll instead.
    case 'committed':
    case 'retiring':
      return members.filter(({ shared }) => shared);
    // The controllers come back when the front has.
    case 'undoing':
      return members.filter(({ role }) => role !== 'controller');
    default:
      return members;
  }
}
