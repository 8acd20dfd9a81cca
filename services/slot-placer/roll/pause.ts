import { casualty } from '../../../shared/control-plane/members/guard.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { servingMembers } from '../../../shared/control-plane/stack.ts';
import { accessFiles } from '../../../shared/host/access.ts';
import { backendOf } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { readIfPresent, replaceFile } from '../../../shared/system/files.ts';
import type { Cluster } from '../lifecycle/cluster.ts';

/** The roll's new slot, if that is placed and still lives. */
export function requireProven(cluster: Cluster, purpose: string): Slot {
  const { stage, to } = cluster.roll;
  if (stage !== 'placed') throw new BatonError('RollEnded', `a roll that is ${stage} cannot ${purpose}`);
  const slot = new Slot(cluster, to);
  const dead = casualty(slot, servingMembers(slot.config));
  if (dead) throw dead;
  return slot;
}

/** Keeps a proven slot waiting: the call itself shows that a scheduler is still there. */
export async function keepPaused(cluster: Cluster): Promise<{ kubeconfig: string }> {
  const slot = requireProven(cluster, 'be paused');
  const kubeconfig = cluster.host.layout.previewKubeconfig(cluster.name);
  const text = slot
    .readPki(accessFiles.kubeconfig)
    .replace(/(?<=server: )\S+/, `https://${backendOf(cluster.record, slot.name)}`);
  if (readIfPresent(kubeconfig) !== text) replaceFile(kubeconfig, text);
  return { kubeconfig };
}
