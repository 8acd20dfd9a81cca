import { durationMs } from '../../../shared/contract/duration.ts';
import type { Baseline, Ending } from '../../../shared/contract/host.ts';
import { fileOf, type Options, optionsOf, originOf } from '../../../shared/contract/operation.ts';
import type { Findings, Outcome, Report } from '../../../shared/contract/report.ts';
import { withBound } from '../../../shared/host/bounds.ts';
import type { Failure } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { actionOf, aimOf } from './intent.ts';
import { type Position, type Roll, restartFor, type StepName } from './state.ts';
import type { World } from './step.ts';

export function moveTo(roll: Roll, position: Position, found: Findings = {}): Roll {
  return { ...roll, position, findings: { ...roll.findings, ...found }, reason: undefined };
}

/** What was found, with its warnings behind those that the roll has. */
export function withWarnings({ findings }: Roll, found: Findings): Findings {
  const warnings = [...new Set([...(findings.warnings ?? []), ...(found.warnings ?? [])])];
  return warnings.length > 0 ? { ...found, warnings } : found;
}

export function withOptions(roll: Roll, changes: Options): Roll {
  const { operation } = roll;
  if (!('options' in operation)) return roll;
  return { ...roll, operation: { ...operation, options: { ...operation.options, ...changes } } };
}

export function finish(
  roll: Roll,
  outcome: Outcome,
  failure: Failure | undefined,
  { now }: World,
  found: Findings = {},
): Roll {
  const { operation } = roll;
  const report: Report = {
    ...originOf(operation),
    kind: operation.kind === 'link' ? 'link' : 'cluster',
    cluster: roll.cluster,
    outcome,
    error: failure?.message,
    errorCode: failure?.code,
    action: actionOf(operation),
    generation: fileOf(operation)?.generation,
    ...roll.findings,
    ...found,
    ...(outcome !== 'succeeded' && { followedBy: undefined, asked: aimOf(operation) }),
    doneAt: timestamp(now),
  };
  return moveTo(roll, { step: 'done', report });
}

const beforePlacing: StepName[] = ['plan', 'inspect', 'awaitIdle', 'inspectAgain', 'backUp'];

/** Has the host undo whatever the roll has done, and release the cluster. */
export function abort(roll: Roll, failure: Failure, { now, bounds }: World): Roll {
  const baseline = 'baseline' in roll.position ? roll.position.baseline : undefined;
  return moveTo(roll, {
    step: 'abort',
    failure,
    placed: !beforePlacing.includes(roll.position.step),
    baseline,
    deadline: now + bounds.wait,
  });
}

/** The record wins: whatever the scheduler meant to do, the roll ends as its host says that it did. */
export function endAs(roll: Roll, ending: Ending, baseline: Baseline | undefined, world: World): Roll {
  const { outcome, failure, holdersStoppedAt } = ending;
  const options = optionsOf(roll.operation);
  // slot-placer sees the switch later than front-agent made it.
  const findings = withWarnings(roll, {
    ...ending.findings,
    ...(roll.findings.flippedAt && { flippedAt: roll.findings.flippedAt }),
  });
  if (outcome === 'succeeded' && baseline && roll.fence !== undefined) {
    const watchMs = options.watch ? durationMs(options.watch) : world.bounds.watch;
    const watch = { baseline, holdersStoppedAt, deadline: world.now + watchMs };
    const soakMs = durationMs(options.soak ?? '0s');
    if (soakMs === 0) return moveTo(roll, { step: 'conclude', ...watch }, findings);
    const [since, deadline] = [world.now, world.now + soakMs];
    const tally = { samples: 0, strikes: 0, lookedAt: since, blindMs: 0 };
    return {
      ...moveTo(roll, { step: 'soak', watch, since, deadline, tally }, findings),
      reason: `until ${timestamp(deadline)}`,
    };
  }
  if (outcome === 'succeeded' && options.soak && !roll.findings.soak)
    return finish(roll, outcome, undefined, world, {
      ...findings,
      warnings: [...(findings.warnings ?? []), 'the soak was cut short by another roll'],
    });
  // After a VersionMismatch the cluster works, and the host's own message says how.
  if (
    outcome !== 'failed' ||
    !failure ||
    roll.operation.kind === 'restore' ||
    failure.code === 'VersionMismatch'
  )
    return finish(roll, outcome, failure, world, findings);
  const { cluster } = roll;
  const { backup, emulates } = roll.findings;
  const wayBack =
    backup && !emulates
      ? `\`baton restore ${cluster} --from ${backup}\`, which loses the writes since`
      : `\`baton rollback ${cluster}\``;
  const message =
    `${failure.message}. The old slot is gone and the front is on slot ${roll.findings.to}, which the host keeps restarting. ` +
    `See \`baton logs ${cluster}\`, then run ${wayBack}, or \`baton roll ${cluster} --repair\` with programs that work`;
  return finish(roll, outcome, { ...failure, message }, world, findings);
}

/** The host has not confirmed the roll's end. The roll keeps asking until its deadline. */
export function askAgain(roll: Roll, deadline: number, failure: Failure, world: World): Roll {
  if (world.now < deadline) return { ...roll, reason: failure.message };
  const { cluster, findings } = roll;
  // Without a deadline, the roll was given up for another reason than time.
  const why =
    deadline > 0 && !failure.message.endsWith(withBound('', 'wait'))
      ? withBound(failure.message, 'wait')
      : failure.message;
  const message = !('options' in roll.operation)
    ? `${why}. Host ${roll.host} finishes a ${roll.operation.kind === 'recreate' ? 'restore' : roll.operation.kind} that it has begun by itself. Run \`baton up\` there, then \`baton status ${cluster}\``
    : `${why}. Slot ${findings.flippedAt ? findings.to : findings.from} was serving at the last confirmation, and host ${roll.host} ` +
      `retires the slot that its record does not name by itself. Run \`baton up\` there, then \`baton status ${cluster}\``;
  return finish(roll, 'failed', { ...failure, message }, world);
}

/** A queued roll whose state NATS has lost. What it asked for is unknown, so all that is left is to end it. */
export function lost(cluster: string, id: string, host: string, world: World): Roll {
  const failure: Failure = {
    code: 'DamagedState',
    message: "NATS has lost this roll's state: send the request again, under a new id",
  };
  return abort(
    { cluster, host, operation: restartFor({ id }), position: { step: 'place' }, findings: {} },
    failure,
    world,
  );
}
