import { addCounts, type RequestCounts, tallyOf } from '../../../../shared/contract/counts.ts';
import { durationMs } from '../../../../shared/contract/duration.ts';
import { otherSlot } from '../../../../shared/contract/fields.ts';
import { optionsOf } from '../../../../shared/contract/operation.ts';
import type { Findings } from '../../../../shared/contract/report.ts';
import { timestamp } from '../../../../shared/system/time.ts';
import { abort, moveTo, withWarnings } from '../moves.ts';
import type { Roll, RollAt } from '../state.ts';
import { step, type World } from '../step.ts';

const lookMs = 500;
/** By how many standard errors the new slot's rate must be worse. Chance alone gets there about once in 700 looks. */
const margin = 3;

/** Both slots get the same mix of requests, so a refusal that only one of them makes is its own fault. */
const isError = (status: number): boolean => status >= 500 || [401, 403, 429].includes(status);

/** Goes on to the commit, by way of a canary if the request has one. */
export function towardsCommit(roll: Roll, found: Findings, { now, bounds }: World): Roll {
  const { canary, canaryFor } = optionsOf(roll.operation);
  if (!canary) return moveTo(roll, { step: 'observe' }, found);
  const deadline = now + (canaryFor ? durationMs(canaryFor) : bounds.canary);
  return {
    ...moveTo(roll, { step: 'canary', since: now, deadline }, found),
    reason: `${canary} of the requests go to slot ${roll.findings.to}, until ${timestamp(deadline)}`,
  };
}

export function endCanary(roll: RollAt<'canary'>): Roll {
  const { to = 'b', canary } = roll.findings;
  const unproven = tallyOf(canary?.requests[to], isError).requests === 0;
  return moveTo(
    roll,
    { step: 'observe' },
    withWarnings(roll, unproven ? { warnings: ['the canary got no request'] } : {}),
  );
}

/** A test of two proportions. With no request on the old slot, all that it has answered in this roll stands in, or else a clean record. */
function evidence(
  { findings: { to = 'b' } }: Roll,
  during: RequestCounts,
  all: RequestCounts,
): string | undefined {
  const fresh = tallyOf(during[to], isError);
  const beside = tallyOf(during[otherSlot(to)], isError);
  const old = [beside, tallyOf(all[otherSlot(to)], isError)].find(({ requests }) => requests > 0) ?? {
    requests: fresh.requests,
    errors: 0,
  };
  const pooled = (fresh.errors + old.errors) / (fresh.requests + old.requests);
  const spread = Math.sqrt(pooled * (1 - pooled) * (1 / fresh.requests + 1 / old.requests));
  if (!(fresh.errors / fresh.requests - old.errors / old.requests > margin * spread)) return undefined;
  return `slot ${to} failed ${fresh.errors} of ${fresh.requests} requests as a canary, and slot ${otherSlot(to)} ${old.errors} of ${old.requests}`;
}

export const canary = step('canary', 'canary', ['slot-placer', 'canary'], {
  ask: ({ operation, position }, permit, { bounds }) => ({
    input: { ...permit, share: Number.parseInt(optionsOf(operation).canary ?? '0', 10) / 100 },
    timeoutMs: bounds.gate,
    bound: 'gate',
    delayMs: position.anchor ? lookMs : 0,
  }),
  done(before, counts, world) {
    const { since, deadline, anchor = counts } = before.position;
    const requests = addCounts(counts, anchor, -1);
    const seen = {
      share: optionsOf(before.operation).canary ?? '',
      seconds: (world.now - since) / 1000,
      requests,
    };
    const roll = {
      ...before,
      position: { ...before.position, anchor },
      findings: { ...before.findings, canary: seen },
    };
    const message = evidence(roll, requests, counts);
    if (message) return abort(roll, { code: 'CanaryFailed', message }, world);
    return world.now < deadline ? roll : endCanary(roll);
  },
});
