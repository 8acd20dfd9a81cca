// What the host has against a cluster file, before it acts on it.

import { versionFor } from '../../../shared/contract/channel.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { hasOwnEtcd } from '../../../shared/contract/cluster.ts';
import { frontFor } from '../../../shared/contract/front.ts';
import { canonicalJson } from '../../../shared/contract/request-identity.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { distributionOf } from '../../../shared/control-plane/distributions/index.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { readPrograms } from '../../../shared/control-plane/members/programs.ts';
import { findRecord, isReplicated, slotOf } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { requireListenable, wantedFront } from '../addresses/wanted.ts';
import { checkBackupPolicy } from '../backups/targets.ts';
import { closeBeacons } from '../replicas/peers.ts';
import { etcdPrograms } from '../replicas/renew-store.ts';
import { requireFreeStore } from './create.ts';
import { requireRoomForNetwork } from './network.ts';
import { slotConfigFor, versionOf } from './slot-config.ts';

/** Makes the checks that need no running server. It fetches the version's programs, since only that shows that they exist. */
export async function vet(
  host: Host,
  { spec: file, policyOnly }: { spec: ClusterSpec; policyOnly: boolean },
  context: CallContext,
): Promise<void> {
  const record = findRecord(host.layout, file.name);
  const serving = record && slotOf(record).spec;
  // With several hosts, etcd changes without a slot, so no preview of a roll checks its version.
  const renewsEtcd =
    serving && [serving, file].every(hasOwnEtcd) && file.store.version !== serving.store.version;
  if (renewsEtcd && isReplicated(record)) await etcdPrograms(host, record, file.store.version, context);
  if (policyOnly) return checkBackupPolicy(host, file, serving);
  const spec = {
    ...file,
    version: versionFor(file, serving?.version ?? file.version),
    front: frontFor(file, serving),
  };
  const slotConfig = slotConfigFor(host, spec, serving);
  if (!record) await requireFreeStore(host, spec);
  await requireRoomForNetwork(host, spec, record);
  const paths = await distributionOf(spec).findPrograms(host, slotConfig, spec.version, context);
  versionOf(slotConfig, await readPrograms(paths, slotConfig, context.signal), spec.version);
  closeBeacons(spec.name);
  if (record) await requireListenable(host, record, wantedFront(record, spec));
  else await host.ledger.frontPort(spec.name, spec.bindAddress ?? '0.0.0.0', spec.port);
}

/** Two files for one new name can both be told that it is free. The second must not pass for a repeat of the first. */
export function requireSameFile({ layout }: Host, file: ClusterSpec): void {
  const record = findRecord(layout, file.name);
  if (!record || record.replica) return;
  const slot = slotOf(record);
  const { front = slot.spec.front, advertiseAddress = slot.spec.advertiseAddress } = file;
  const given = canonicalJson({ ...file, hosts: undefined, front, advertiseAddress });
  if (canonicalJson(slot.spec) !== given)
    throw new BatonError(
      'Busy',
      `another file has just been applied to ${file.name}, and this one was not: \`baton apply --diff\` shows how they differ`,
    );
}
