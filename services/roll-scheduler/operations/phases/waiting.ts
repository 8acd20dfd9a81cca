import { formatDuration } from '../../../../shared/contract/duration.ts';
import type { Grant } from '../../../../shared/contract/host.ts';
import {
  fileOf,
  heedsWindows,
  isLifeCycle,
  isUrgent,
  type Operation,
  optionsOf,
} from '../../../../shared/contract/operation.ts';
import type { Findings } from '../../../../shared/contract/report.ts';
import { nextOpening } from '../../../../shared/contract/window.ts';
import { withBound } from '../../../../shared/host/bounds.ts';
import type { ErrorCode, Failure } from '../../../../shared/system/errors.ts';
import { timestamp } from '../../../../shared/system/time.ts';
import { endAs, finish, moveTo } from '../moves.ts';
import type { Position, Roll, RollAt } from '../state.ts';
import { step, type World } from '../step.ts';

const final: ErrorCode[] = [
  'UnknownCluster',
  'ClusterDeleted',
  'Moved',
  'DamagedState',
  'Downgrade',
  'BadSpec',
];
/** A wait for a window looks this often whether the windows have been changed. */
const windowLookMs = 10_000;

function expiry({ operation }: Roll, { now }: World): Failure | undefined {
  const { expiresAt } = optionsOf(operation);
  if (!expiresAt || Date.parse(expiresAt) > now) return undefined;
  return { code: 'Expired', message: `the request expired at ${expiresAt}, before the roll could start` };
}

export const skippedByNow: Findings = { skipped: ['window', 'idleWait'] };

/** An urgent roll does not wait for the old slot to answer. */
export const firstWait = (operation: Operation): 'claim' | 'probe' =>
  isUrgent(operation) ? 'claim' : 'probe';

function firstPosition(operation: Operation, deadline: number): Position {
  if (isLifeCycle(operation)) return { step: operation.kind };
  const file = fileOf(operation);
  return file ? { step: 'compare', deadline, file } : { step: firstWait(operation), deadline };
}

/** Takes an operation from the queue. */
export function begin(queued: Roll, world: World): Roll {
  const { operation } = queued;
  const roll = moveTo(queued, firstPosition(operation, world.now + world.bounds.wait), {
    startedAt: timestamp(world.now),
    ...(optionsOf(operation).now && operation.kind !== 'match' && skippedByNow),
  });
  const expired = expiry(roll, world);
  return expired ? finish(roll, 'refused', expired, world) : roll;
}

export function keepWaiting(
  roll: RollAt<'compare' | 'update' | 'probe' | 'claim'>,
  failure: Failure,
  world: World,
): Roll {
  const refusal = final.includes(failure.code) ? failure : expiry(roll, world);
  if (refusal) return finish(roll, 'refused', refusal, world);
  const { position, operation } = roll;
  if (world.now < position.deadline) {
    const again = 'file' in position ? position : { ...position, step: firstWait(operation) };
    return { ...roll, position: again, reason: failure.message };
  }
  const remedy =
    failure.code === 'NotAnswering' ? '. To roll a broken cluster, use --repair, or `baton rollback`' : '';
  return finish(
    roll,
    'refused',
    {
      ...failure,
      message:
        withBound(`after waiting ${formatDuration(world.bounds.wait)}: ${failure.message}`, 'wait') + remedy,
    },
    world,
  );
}

function awaitWindow(roll: Roll, opensAt: number, world: World): Roll {
  const { expiresAt } = optionsOf(roll.operation);
  if (expiresAt && Date.parse(expiresAt) <= opensAt) {
    const message = `the request expires at ${expiresAt}, and no maintenance window opens until ${timestamp(opensAt)}`;
    return finish(roll, 'refused', { code: 'Expired', message }, world);
  }
  const reason = `outside the maintenance windows, until ${timestamp(opensAt)}. \`baton promote ${roll.cluster}\` starts it now`;
  return { ...roll, position: { step: 'probe', deadline: opensAt + world.bounds.wait, opensAt }, reason };
}

export const askOnce = { timeoutMs: 10_000, patienceMs: 0 };

export const probe = step('probe', 'waiting', ['tenant-watcher', 'probe'], {
  ask: ({ cluster, position: { opensAt } }, _, { now }) => ({
    input: { cluster },
    ...askOnce,
    delayMs: opensAt && opensAt > now ? Math.min(opensAt - now, windowLookMs) : undefined,
  }),
  done(roll, { windows }, world) {
    const expired = expiry(roll, world);
    if (expired) return finish(roll, 'refused', expired, world);
    const opensAt = heedsWindows(roll.operation) ? nextOpening(windows, world.now) : world.now;
    if (opensAt > world.now) return awaitWindow(roll, opensAt, world);
    const { deadline, opensAt: waitedFor } = roll.position;
    if (!waitedFor) return { ...roll, position: { step: 'claim', deadline } };
    return moveTo(
      roll,
      { step: 'claim', deadline: world.now + world.bounds.wait },
      { startedAt: timestamp(world.now) },
    );
  },
  failed: keepWaiting,
});

export const claim = step('claim', 'waiting', ['slot-placer', 'claim'], {
  ask: ({ operation: { kind }, digest, tour }, { cluster, id }) => ({
    input: {
      cluster,
      id,
      digest,
      ...((kind === 'rollback' || kind === 'restore') && { displace: true }),
      ...(tour && { forReplica: true }),
    },
    ...askOnce,
  }),
  done: granted,
  failed: keepWaiting,
});

/** Goes on from a host's answer to a claim: the first one, or one made again after a takeover. */
export function granted(unfenced: Roll, { fence, known, ending }: Grant, world: World): Roll {
  const roll = { ...unfenced, fence, reason: undefined };
  const { position } = roll;
  if ((position.step === 'conclude' || position.step === 'soak') && fence !== undefined)
    return { ...roll, reason: position.step === 'soak' ? unfenced.reason : undefined };
  if (ending) return endAs(roll, ending, 'baseline' in position ? position.baseline : undefined, world);
  if (position.step === 'abort' || (known && position.step !== 'claim'))
    return 'kubeconfig' in position || position.step === 'canary'
      ? { ...roll, reason: unfenced.reason }
      : roll;
  const { kind } = roll.operation;
  return moveTo(roll, { step: kind === 'restore' ? 'restore' : kind === 'link' ? 'rollLink' : 'plan' });
}
