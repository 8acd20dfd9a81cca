import { messageOf } from '../../shared/errors.ts';
import { expectedMembers, type MemberRecord } from '../../shared/host/record.ts';
import { addons } from './addons/index.ts';
import type { Cluster } from './cluster.ts';
import { Site } from './members/member.ts';
import { stopMember } from './members/stop.ts';

/** The members without a slot that the serving spec does not have: a roll removed them, or failed to add them. */
export function straysOf({ record }: Cluster): MemberRecord[] {
  const expected = expectedMembers(record);
  return record.members.filter(({ name, slot }) => !slot && !expected.includes(name));
}

export async function stopStrays(cluster: Cluster): Promise<void> {
  for (const { name } of straysOf(cluster).reverse()) {
    await cluster.tending(name).cancel('it has left the stack');
    const addon = Object.values(addons).find((each) => each.name === name);
    await addon
      ?.leave?.(new Site(cluster))
      .catch((error) =>
        cluster.host.log.warn(
          { cluster: cluster.name, member: name },
          `could not clean up: ${messageOf(error)}`,
        ),
      );
    const stray = straysOf(cluster).find((each) => each.name === name);
    if (stray) await stopMember(cluster, stray);
  }
}
