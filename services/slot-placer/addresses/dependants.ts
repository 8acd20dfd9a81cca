// What has been told the front's address, and must be told again when that changes.
import { isDeepStrictEqual } from 'node:util';
import type { Front } from '../../../shared/contract/host.ts';
import { accessFiles } from '../../../shared/host/access.ts';
import { frontAddress, type MemberRecord } from '../../../shared/host/record.ts';
import { anyAddress } from '../../../shared/host/relay/binding.ts';
import { readIfPresent, replaceFile } from '../../../shared/system/files.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { stopShared } from '../upkeep/strays.ts';

export function pointKubeconfig({ host: { layout }, name, record }: Cluster): void {
  const path = layout.pki(name, accessFiles.kubeconfig);
  const { host, port } = frontAddress(record);
  const text = readIfPresent(path);
  if (text) replaceFile(path, text.replace(/(?<=server: )\S+/, `https://${host}:${port}`));
}

/** What an extra takes from the front as it starts: the address that it dials, and for a link that of its ticket. */
function viewOf({ role, link }: MemberRecord, front: Front): unknown[] {
  const { bindAddress, advertiseAddress } = front;
  return [
    (role === 'addon' || link?.name === 'apiserver') && frontAddress({ front }),
    link && [bindAddress, bindAddress === anyAddress && advertiseAddress],
  ];
}

/** Stops the extras for which the two fronts differ. Upkeep starts them again. */
export async function stopOutdatedExtras(
  cluster: Cluster,
  from: Front,
  to: Front,
  knowsOld: (member: MemberRecord) => boolean = () => true,
): Promise<void> {
  for (const member of cluster.record.members.toReversed())
    if (knowsOld(member) && !isDeepStrictEqual(viewOf(member, from), viewOf(member, to)))
      await stopShared(cluster, member.name);
}
