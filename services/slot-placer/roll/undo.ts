// Takes a roll back, so that the old slot serves and nothing of the new one runs.

import type { SlotName } from '../../../shared/contract/fields.ts';
import type { Findings } from '../../../shared/contract/report.ts';
import { awaitFront } from '../../../shared/control-plane/front.ts';
import type { Member } from '../../../shared/control-plane/members/member.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { clearSlot } from '../../../shared/control-plane/members/stop.ts';
import { bringUp, coreMembers, servingMembers } from '../../../shared/control-plane/stack.ts';
import { backendOf, moveFront, serverOf, serverPort } from '../../../shared/host/record.ts';
import { switchLapseMs } from '../../../shared/host/relay/protocol.ts';
import { type Failure, messageOf } from '../../../shared/system/errors.ts';
import { acceptsConnections } from '../../../shared/system/ports.ts';
import { sleep } from '../../../shared/system/time.ts';
import { keptFrontWarnings, settleFronts } from '../addresses/change.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { never } from '../lifecycle/task.ts';
import { endStoreChange } from '../store-change/end.ts';
import { alignExtras } from '../upkeep/strays.ts';
import { endRoll } from './end.ts';
import { retireSlot } from './handover.ts';
import { keepClientsOff, raisesMinor } from './new-minor.ts';
import { leaveSlot } from './terminating.ts';

/** Whether the old server can still serve. A signalled server closes its port at once, even if the record missed the signal. */
async function canGoBack(cluster: Cluster): Promise<boolean> {
  const { stage, from } = cluster.roll;
  if (cluster.record.activeSlot === from) return true;
  return (
    stage !== 'stopping' &&
    cluster.isServing(serverOf(cluster.record, from)) &&
    acceptsConnections(serverPort(cluster.record, from))
  );
}

/** Restores the record, if the old slot can still serve and can read all that clients have written. Returns whether it did. */
export async function turnBack(
  cluster: Cluster,
  outcome: 'aborted' | 'rolledBack',
  failure: Failure,
): Promise<boolean> {
  const committed = cluster.record.activeSlot === cluster.roll.to;
  if (committed && (await canGoBack(cluster))) {
    if (raisesMinor(cluster) && !(await keepClientsOff(cluster, { outcome, failure }))) return false;
    // Nothing has tended the old slot since the commit, and the front follows the record at once.
    const old = new Slot(cluster, cluster.roll.from);
    await bringUp(
      old,
      servingMembers(old.config).filter(({ role }) => role === 'store'),
      never(),
    ).catch(() => {});
  }
  if (!(await canGoBack(cluster))) return false;
  cluster.updateRoll((roll, draft) => {
    draft.activeSlot = roll.from;
    if (committed && roll.fronts) moveFront(draft, roll.fronts.from);
    roll.stage = 'undoing';
    roll.undo ??= { outcome, failure };
  });
  if (committed) await cluster.revival.cancel('the roll is being undone');
  return true;
}

/** Brings the old slot back in full, and takes the new one's clients off it as a roll would. */
async function handBack(cluster: Cluster): Promise<Findings> {
  const { from, to } = cluster.roll;
  const { log } = cluster.host;
  const old = new Slot(cluster, from);
  const start = (members: Member[]): Promise<void> =>
    cluster.revival
      .run((cancelled) => bringUp(old, members, cancelled))
      .catch((error) => log.error({ cluster: cluster.name }, messageOf(error)));
  const serves = (slot: SlotName): boolean => cluster.isServing(serverOf(cluster.record, slot));

  await start(coreMembers(old.config).filter(({ role }) => role !== 'controller'));
  // A switch that gave no answer may have worked, or be on its way, so the new slot stays
  // until the switch back is confirmed.
  if (!cluster.roll.findings.flippedAt) await sleep(switchLapseMs);
  if (serves(from) || serves(to)) await awaitFront(cluster, backendOf(cluster.record, from), 'switch');
  await start(coreMembers(old.config));
  return retireSlot(new Slot(cluster, to), { lastCheck() {}, signalled() {} });
}

export async function undo(cluster: Cluster): Promise<void> {
  const { to, findings, undo: why } = cluster.roll;
  // Before the commit, only a canary's requests can be on the new slot. They get time to finish.
  const left = findings.persistedAt
    ? await handBack(cluster)
    : await leaveSlot(new Slot(cluster, to), cluster.host.config.bounds.stop, []);
  await clearSlot(cluster, to);
  // If this fails, upkeep goes on trying, and says why in the log.
  await endStoreChange(cluster).catch(() => {});
  const found = findings.persistedAt ? { frontBackend: backendOf(cluster.record) } : {};
  await settleFronts(cluster);
  await alignExtras(cluster);
  const warnings = [...(left?.warnings ?? []), ...keptFrontWarnings(cluster)];
  endRoll(cluster, why?.outcome ?? 'aborted', why?.failure, {
    ...found,
    ...(warnings.length > 0 && { warnings }),
    ...(left?.requests && { requests: left.requests }),
  });
}
