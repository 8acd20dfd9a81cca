import type { Findings } from '../../../shared/contract/report.ts';
import { casualty } from '../../../shared/control-plane/members/guard.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { servingMembers } from '../../../shared/control-plane/stack.ts';
import { moveFront } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import type { Cluster } from '../lifecycle/cluster.ts';

/** The commit point: one write makes the new slot the active one, and front-agent follows it. */
export async function commit(cluster: Cluster): Promise<Findings> {
  const { stage, to } = cluster.roll;
  if (stage === 'placed') {
    const slot = new Slot(cluster, to);
    const dead = casualty(slot, servingMembers(slot.config));
    if (dead) throw dead;
    cluster.updateRoll((roll, draft) => {
      draft.activeSlot = to;
      if (roll.fronts) moveFront(draft, roll.fronts.to);
      roll.stage = 'committed';
      roll.findings.persistedAt = timestamp();
    });
    await cluster.revival.cancel('the slot is being retired');
  } else if (cluster.record.activeSlot !== to) {
    throw new BatonError('RollEnded', `a roll that is ${stage} cannot be committed`);
  }
  return { persistedAt: cluster.roll.findings.persistedAt };
}
