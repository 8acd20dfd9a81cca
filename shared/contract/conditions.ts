import type { ClusterStatus, Condition } from './status.ts';

export type Verdict = Omit<Condition, 'lastTransitionTime'>;

/** It is fixed: the error itself may name what only the host's log should hold. */
export const unreadableMessage = "the host cannot be read: see host-authority's log";

export function unreadableVerdicts(): Verdict[] {
  const why = { reason: 'AuthorityUnreadable', message: unreadableMessage };
  return [
    { type: 'Ready', status: 'False', ...why },
    { type: 'Rolling', status: 'Unknown', ...why },
    { type: 'Drifted', status: 'Unknown', ...why },
    { type: 'LeaseStale', status: 'Unknown', ...why },
  ];
}

/**
 * How to show a cluster to people. `Ready` is also False when nothing could be seen, and for the moment in
 * which a roll's front has yet to follow the record. Neither means that the cluster is down.
 */
export function standingOf({
  ready,
  conditions,
  roll,
  activeSlot,
  frontBackend,
}: ClusterStatus): 'ready' | 'switching' | 'unknown' | 'notReady' {
  if (ready) return 'ready';
  if (conditions[0]?.reason === 'AuthorityUnreadable') return 'unknown';
  const onlyRolls = conditions.every(
    ({ type, status }) => status === (type === 'Rolling' ? 'True' : 'False'),
  );
  return onlyRolls && roll && activeSlot && frontBackend ? 'switching' : 'notReady';
}

/** Dates each verdict. `lastTransitionTime` moves only when the status does. */
export function conditionsFrom(verdicts: Verdict[], previous: Condition[], now: string): Condition[] {
  return verdicts.map((verdict) => {
    const unchanged = previous.find(({ type, status }) => type === verdict.type && status === verdict.status);
    return { ...verdict, lastTransitionTime: unchanged?.lastTransitionTime ?? now };
  });
}
