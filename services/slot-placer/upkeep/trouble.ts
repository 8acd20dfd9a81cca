import { isDeepStrictEqual } from 'node:util';
import { failureOf, hasCode } from '../../../shared/errors.ts';
import { redact } from '../../../shared/redact.ts';
import type { Member, Site } from '../members/member.ts';
import { recorded } from '../members/start.ts';

/** If `start` fails, the record gets the reason, for the status. */
export async function notingTrouble(
  site: Site,
  members: Member[],
  start: () => Promise<void>,
): Promise<void> {
  await start().catch((error) => {
    const down = members.find((member) => !site.cluster.isServing(recorded(site, member)));
    const { code, message } = failureOf(error);
    const trouble = down && { member: down.name, failure: { code, message: redact(message) } };
    if (!hasCode(error, 'Cancelled') && !isDeepStrictEqual(trouble, site.record.trouble))
      site.cluster.update((draft) => Object.assign(draft, { trouble }));
    throw error;
  });
}
