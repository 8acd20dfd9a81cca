import type { Findings } from '../../../shared/contract/report.ts';
import { BatonError } from '../../../shared/errors.ts';
import { timestamp } from '../../../shared/time.ts';
import type { Cluster } from '../cluster.ts';
import { casualty } from '../members/guard.ts';
import { Site } from '../members/member.ts';
import { servingMembers } from '../stack.ts';

/** The commit point: one write makes the new slot the active one, and front-agent follows it. */
export async function commit(cluster: Cluster): Promise<Findings> {
  const { stage, to } = cluster.roll;
  if (stage === 'placed') {
    const site = new Site(cluster, to);
    const dead = casualty(site, servingMembers(site.recipe));
    if (dead) throw dead;
    cluster.updateRoll((roll, draft) => {
      draft.activeSlot = to;
      roll.stage = 'committed';
      roll.findings.persistedAt = timestamp();
    });
    await cluster.revival.cancel('the slot is being retired');
  } else if (cluster.record.activeSlot !== to) {
    throw new BatonError('RollEnded', `a roll that is ${stage} cannot be committed`);
  }
  return { persistedAt: cluster.roll.findings.persistedAt };
}
