import { existsSync } from 'node:fs';
import type { SlotName } from '../contract/fields.ts';
import type { Layout } from './layout.ts';
import type { ClusterRecord } from './record.ts';
import { slotOf } from './record.ts';

/**
 * This file in pki/ marks a cluster whose nodes have had certificates from its CA since its creation. As a file
 * there, it reaches every backup and replica, and an earlier release can still read the record.
 */
export const verifiedKubeletsFile = 'verified-kubelets';

export function verifiesKubelets(layout: Layout, record: ClusterRecord, slot?: SlotName): boolean {
  return (
    slotOf(record, slot).spec.verifyKubelets ?? existsSync(layout.pki(record.name, verifiedKubeletsFile))
  );
}
