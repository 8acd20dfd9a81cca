import { formatDuration } from '../../../../shared/contract/duration.ts';
import type { Vitals } from '../../../../shared/contract/host.ts';
import type { Findings } from '../../../../shared/contract/report.ts';
import type { Failure } from '../../../../shared/system/errors.ts';
import { timestamp } from '../../../../shared/system/time.ts';
import { finish, moveTo, withWarnings } from '../moves.ts';
import type { Roll, RollAt, Tally } from '../state.ts';
import { step, type World } from '../step.ts';

type Soaking = RollAt<'soak'>;

/** A complaint counts when it is seen this often in a row. */
const mostStrikes = 3;
/** The error rate is bad with this many errors, if it is this much above the old slot's, within this time. */
const errors = { least: 20, margin: 0.05, withinMs: 30_000 };

/** With a longer time between two looks, nobody was looking. */
const longestGapMs = 30_000;

function soaked({ position: { since, tally } }: Soaking, { now }: World, evidence: string[] = []): Findings {
  return {
    soak: {
      seconds: (now - since) / 1000,
      samples: tally.samples,
      blindSeconds: tally.blindMs / 1000,
      evidence,
    },
  };
}

export function endSoak(roll: Soaking, world: World, warning?: string): Roll {
  const { watch, tally } = roll.position;
  const blind =
    tally.blindMs > 0
      ? [`the new slot could not be watched for ${formatDuration(tally.blindMs)} of the soak`]
      : [];
  const warnings = [...blind, ...(warning ? [warning] : [])];
  return moveTo(
    roll,
    { step: 'conclude', ...watch },
    withWarnings(roll, { ...soaked(roll, world), warnings }),
  );
}

/** This outcome is not yet the report's: a rollback follows, and may be refused. */
export function condemn(roll: Soaking, failure: Failure, world: World, evidence: string[] = []): Roll {
  return finish(roll, 'rolledBack', failure, world, soaked(roll, world, evidence));
}

function errorEvidence({ anchor }: Tally, { served }: Vitals, oldRate: number): string[] {
  if (!anchor || !served) return [];
  const [failed, all] = [served.errors - anchor.errors, served.requests - anchor.requests];
  if (failed < errors.least || failed <= (oldRate + errors.margin) * all) return [];
  return [
    `${failed} of ${all} requests ended in a server error; on the old slot, ${(100 * oldRate).toFixed(1)}% did`,
  ];
}

export const soak = step('soak', 'soaking', ['tenant-watcher', 'vitals'], {
  ask({ position: { watch, since, deadline, tally }, findings }, permit, { bounds }) {
    const everyMs = Math.min(Math.max(1000, (deadline - since) / 60), 10_000);
    return {
      input: { ...permit, baseline: watch.baseline, since: findings.oldStoppedAt ?? watch.baseline.at },
      timeoutMs: bounds.gate,
      bound: 'gate',
      delayMs: tally.samples === 0 && tally.blindMs === 0 ? 0 : everyMs,
    };
  },
  done(before, vitals, world) {
    const { now } = world;
    const { tally } = before.position;
    // A scheduler was away. That time is made up for, but only once, so that the soak ends.
    const missedMs =
      now - tally.lookedAt > longestGapMs ? Math.min(now, before.position.deadline) - tally.lookedAt : 0;
    const deadline =
      missedMs > 0 && tally.blindMs === 0
        ? now + before.position.deadline - tally.lookedAt
        : before.position.deadline;
    const strikes = vitals.complaints.length > 0 ? tally.strikes + 1 : 0;
    const isStale = !tally.anchor || now - tally.anchor.at >= errors.withinMs;
    const anchor = vitals.served && isStale ? { at: now, ...vitals.served } : tally.anchor;
    const roll = {
      ...before,
      position: {
        ...before.position,
        deadline,
        tally: {
          samples: tally.samples + 1,
          strikes,
          anchor,
          lookedAt: now,
          blindMs: tally.blindMs + Math.max(0, missedMs),
        },
      },
      reason: `until ${timestamp(deadline)}`,
      findings: { ...before.findings, ...(vitals.requests && { requests: vitals.requests }) },
    };
    const evidence = [
      ...vitals.restarted.map((name) => `${name} died`),
      ...(strikes >= mostStrikes ? vitals.complaints : []),
      ...errorEvidence(tally, vitals, roll.errorRate ?? 0),
    ];
    if (evidence.length > 0)
      return condemn(
        roll,
        {
          code: 'SoakFailed',
          message: `slot ${roll.findings.to} went bad in its soak: ${evidence.join('; ')}`,
        },
        world,
        evidence,
      );
    return now >= deadline && strikes === 0 ? endSoak(roll, world) : roll;
  },
  // Not to see the slot is no evidence against it.
  failed(before, _, world) {
    const { tally, deadline } = before.position;
    const blindMs = tally.blindMs + Math.max(1, world.now - tally.lookedAt);
    const roll = {
      ...before,
      position: { ...before.position, tally: { ...tally, blindMs, lookedAt: world.now } },
    };
    return world.now >= deadline ? endSoak(roll, world) : roll;
  },
});
