import type { LogQuery, MemberLog } from '../../../shared/contract/status.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { listIfPresent } from '../../../shared/system/files.ts';
import { tail } from '../../../shared/system/logs.ts';
import type { Cluster } from '../lifecycle/cluster.ts';

/** An answer must fit in one NATS message, also after JSON's escapes. */
const budgetBytes = 400 << 10;

/** The end of each member's log, for one slot (the active one by default) and the members without a slot. */
export function readLogs({ host: { layout }, name, record }: Cluster, query: LogQuery): MemberLog[] {
  const all = [undefined, query.slot ?? record.activeSlot].flatMap((slot) =>
    listIfPresent(layout.slot(name, slot, 'logs'))
      .filter((file) => file.endsWith('.log'))
      .map((file) => ({ name: file.slice(0, -'.log'.length), slot })),
  );
  const wanted = all.filter((member) => !query.member || member.name === query.member);
  if (query.member && wanted.length === 0) {
    throw new BatonError(
      'BadRequest',
      `there is no log of "${query.member}", only of: ${all.map((each) => each.name).join(', ')}`,
    );
  }
  const share = Math.floor(budgetBytes / wanted.length);
  return wanted.map((member) => ({
    ...member,
    lines: tail(layout.memberLog(name, member.slot, member.name), query.lines, share),
  }));
}
