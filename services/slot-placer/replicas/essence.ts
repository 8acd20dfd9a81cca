// Digests by which replicas are compared.

import { policyOf } from '../../../shared/contract/cluster.ts';
import { canonicalJson } from '../../../shared/contract/request-identity.ts';
import { settingsIn } from '../../../shared/control-plane/distributions/settings.ts';
import type { Slot } from '../../../shared/control-plane/members/slot.ts';
import { isEntryFile } from '../../../shared/host/credential-files.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { digestOf } from '../../../shared/system/digest.ts';
import { listIfPresent } from '../../../shared/system/files.ts';

/** Of the versions, settings and keys that a slot runs with, and of nothing that may differ between hosts. */
export function essenceOf(slot: Slot): string {
  const { spec, emulates, keys = {}, programs } = slotOf(slot.record, slot.name);
  const { host, port, bindAddress, advertiseAddress, ...common } = { ...spec, ...policyOf({}) };
  const generations = Object.entries(keys).map(([kind, { issuer, accepted }]) => [kind, issuer, accepted]);
  return digestOf(
    canonicalJson([
      common,
      emulates ?? '',
      generations.sort(),
      programs.kine?.version ?? '',
      settingsIn(slot.file('')),
    ]),
  );
}

export const policyDigestOf = ({ spec }: Slot): string => digestOf(canonicalJson(policyOf(spec)));

export const credentialsDigestOf = (slot: Slot): string =>
  digestOf(listIfPresent(slot.pki('')).filter(isEntryFile).sort().join());
