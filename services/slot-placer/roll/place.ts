import type { Findings } from '../../../shared/contract/report.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { tunnelServer } from '../../../shared/control-plane/addons/tunnel/server.ts';
import { distributionOf } from '../../../shared/control-plane/distributions/index.ts';
import { whileAlive } from '../../../shared/control-plane/members/guard.ts';
import { leasePorts } from '../../../shared/control-plane/members/ports.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { clearSlot } from '../../../shared/control-plane/members/stop.ts';
import { checkRunningVersion, tryOut, tryOutDuring } from '../../../shared/control-plane/members/trial.ts';
import { bringUp, isExtra, servingMembers, wholeStack } from '../../../shared/control-plane/stack.ts';
import type { HostRoll } from '../../../shared/host/record.ts';
import { expectedMembers } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { noteFronts, openNewFront } from '../addresses/change.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { slotFor } from '../lifecycle/slot-config.ts';
import { parcelDir } from '../replicas/parcel.ts';
import { changeStore } from '../store-change/change.ts';
import { stopStrays } from '../upkeep/strays.ts';
import { previousDir } from './previous.ts';
import { prepareFront } from './terminating.ts';
import { openTunnels } from './tunnels.ts';

/** Where the new slot's settings come from, unless it reads the user's files. */
export function settingsDirFor(
  cluster: Cluster,
  target: NonNullable<HostRoll['target']>,
): string | undefined {
  if (target.matched) return parcelDir(cluster.host, cluster.name);
  return target.rollback ? previousDir(cluster) : undefined;
}

/** Starts the new slot's store and server behind their gates, tries out its controllers, and starts what the stack gains. */
export async function place(cluster: Cluster, { signal, note }: CallContext): Promise<Findings> {
  const { to, stage, target, findings } = cluster.roll;
  if (stage === 'undoing' || !target) throw new BatonError('RollEnded', 'the host is undoing the roll');
  if (stage !== 'claimed' && stage !== 'placing') return findings;

  await clearSlot(cluster, to);
  await stopStrays(cluster);
  cluster.updateRoll((roll, draft) => {
    roll.stage = 'placing';
    roll.findings.relet ??= [];
    noteFronts(roll, draft);
    draft.slots[to] = slotFor(target, target.programs);
    Object.assign(draft.shared.programs, target.shared);
  });
  await openNewFront(cluster, signal);
  await changeStore(cluster, { signal, note });
  const slot = new Slot(cluster, to);
  await distributionOf(slot.spec).furnish(slot, settingsDirFor(cluster, target));
  // An extra that the cluster already has is left as it is, even if it is down.
  const present = expectedMembers(cluster.record);
  const members = wholeStack(slot.config, cluster.record).filter(
    (member) => !(isExtra(member) && present.includes(member.name)),
  );
  const clients = members.filter(({ role }) => role === 'addon' || role === 'link');
  const serving = servingMembers(slot.config);
  for (const member of members) if (!member.shared) await leasePorts(slot, member);

  const first = [...members.filter((member) => member.shared && !clients.includes(member)), ...serving];
  // A server that cannot reach the aggregated APIs marks them as unavailable, in the store that both slots use.
  if (slot.spec.network?.tunnel && !present.includes(tunnelServer.name))
    await openTunnels(slot, { signal, note });
  const tried = await tryOutDuring(slot, members, signal, () => bringUp(slot, first, signal, note));
  await whileAlive(slot, serving, signal, async (alive) => {
    for (const member of serving) await checkRunningVersion(slot, member, alive);
    if (!tried) {
      note('trying out the controllers');
      await tryOut(slot, members, alive);
    }
    await bringUp(slot, clients, alive, note);
  });

  await prepareFront(slot);
  cluster.updateRoll((roll) => Object.assign(roll, { stage: 'placed' }));
  return cluster.roll.findings;
}
