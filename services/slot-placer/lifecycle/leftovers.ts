// A cluster's directory whose record is gone.

import { existsSync } from 'node:fs';
import { volumesInSlots } from '../../../shared/control-plane/distributions/k3s/volumes.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { hostName } from '../../../shared/host/name.ts';
import { findRecordCopy } from '../../../shared/host/record.ts';
import { entriesOf, purge } from '../../../shared/host/removal.ts';
import { BatonError } from '../../../shared/system/errors.ts';

/** Data with no record may be an old copy of a cluster that now runs elsewhere, so a new cluster never starts on it. */
export function refuseLeftData({ layout, config }: Host, name: string): void {
  const left = ['etcd', 'postgres']
    .map((dir) => layout.cluster(name, dir))
    .find((dir) => entriesOf(dir).length > 0);
  const hasCopy = existsSync(layout.recordCopy(name));
  if (!left && !findRecordCopy(layout, name)?.createdAt) return;
  const remedies = [
    ...(hasCopy ? [`put its record back with \`cp ${layout.recordCopy(name)} ${layout.record(name)}\``] : []),
    `run \`baton restore ${name}\``,
  ];
  throw new BatonError(
    'DamagedState',
    `${left ?? layout.cluster(name)} belongs to a cluster that has no record, and nothing was changed: ${remedies.join(', ')}, or remove it with \`baton delete ${name} --purge --host ${hostName(layout, config)}\``,
  );
}

/** The record may have been removed while the members ran, and its copy names them. */
export async function purgeLeftovers({ layout, runner, ledger }: Host, name: string): Promise<void> {
  for (const { instance } of findRecordCopy(layout, name)?.members.toReversed() ?? [])
    await runner.awaitExit(instance, 0);
  purge(layout, name, volumesInSlots(layout, name));
  await ledger.release(name);
}
