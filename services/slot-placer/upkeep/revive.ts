// Starts the members of a running cluster that are down.
import { isDeepStrictEqual } from 'node:util';
import { BatonError, failureOf, hasCode, messageOf } from '../../../shared/errors.ts';
import { redact } from '../../../shared/redact.ts';
import type { Member, Site } from '../members/member.ts';
import { recorded } from '../members/start.ts';
import { bringUp, membersOf } from '../stack.ts';

const lookMs = 250;

/** At a boot the vault starts in its turn, but the API does not stay down for it. */
async function boot(site: Site, members: Member[], signal: AbortSignal): Promise<void> {
  const all = membersOf(site.recipe);
  const vaultAt = all.findLastIndex(({ role }) => role === 'vault');
  if (vaultAt >= 0 && !site.record.members.some((member) => site.cluster.isRunning(member))) {
    await bringUp(site, all.slice(0, vaultAt + 1), signal).catch((error) =>
      site.host.log.error({ cluster: site.record.name }, messageOf(error)),
    );
  }
  await bringUp(site, members, signal);
}

/** If a start fails, the record gets the reason, for the status. */
export async function revive(site: Site, members: Member[], cancelled: AbortSignal): Promise<void> {
  const firstDown = (): number =>
    members.findIndex((member) => !site.cluster.isServing(recorded(site, member)));
  // A member in its gate may be waiting for an earlier one that has died since, which must not wait for that gate.
  const overtaken = new AbortController();
  let reached = firstDown();
  const timer = setInterval(() => {
    const down = firstDown();
    if (down >= 0 && down < reached)
      overtaken.abort(new BatonError('Cancelled', `${members[down]?.name} has died`));
    reached = Math.max(reached, down);
  }, lookMs);
  try {
    await boot(site, members, AbortSignal.any([cancelled, overtaken.signal]));
  } catch (error) {
    const down = members[firstDown()];
    const { code, message } = failureOf(error);
    const trouble = down && { member: down.name, failure: { code, message: redact(message) } };
    if (!hasCode(error, 'Cancelled') && !isDeepStrictEqual(trouble, site.record.trouble))
      site.cluster.update((draft) => Object.assign(draft, { trouble }));
    throw error;
  } finally {
    clearInterval(timer);
  }
}
