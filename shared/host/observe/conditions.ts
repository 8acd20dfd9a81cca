import type { Verdict } from '../../contract/conditions.ts';
import type { SlotName } from '../../contract/fields.ts';

/** What is really true of one cluster on this host. */
export interface Installation {
  selectedSlot?: SlotName;
  activeSlot?: SlotName;
  frontBackend?: string;
  /** How a process differs from its unit, if one does. */
  drift?: string;
  /** Why the front has no backend, if that is known. */
  frontFault?: string;
  /** Why a member stays down, as slot-placer has found. */
  startFault?: string;
  /** Why the store refuses writes, if it does. */
  storeFault?: string;
  /** Which of the front's addresses the host has lost, if any. */
  addressFault?: string;
  /** Why this replica is to run no server, if it is not. Its front then sends all requests to the others. */
  diversion?: string;
  /** Whether one of this replica's controllers holds its lease. */
  leads?: boolean;
  /** Each part that does not answer. */
  unresponsive?: string[];
  /** Without `stale`, it could not be read. */
  lease: { stale?: boolean; staleInMs?: number };
}

/** The four conditions. Ready comes first, and its message names the first cause. */
export function judge({
  selectedSlot,
  activeSlot,
  frontBackend,
  frontFault,
  startFault,
  storeFault,
  addressFault,
  drift,
  diversion,
  lease,
}: Installation): Verdict[] {
  const troubles = [
    {
      type: 'Rolling',
      reasons: ['SlotMismatch', 'Steady'],
      cause:
        selectedSlot &&
        selectedSlot !== activeSlot &&
        `slot ${selectedSlot} is selected, and ${activeSlot ? `slot ${activeSlot}` : 'none'} is active`,
    },
    { type: 'Drifted', reasons: ['SlotDrift', 'NoDrift'], cause: drift },
    {
      type: 'LeaseStale',
      reasons: ['LeaseNotRenewing', 'LeaseFresh'],
      cause: lease.stale && 'the controller lease is not being renewed',
    },
  ] as const;

  const first = troubles.find(({ cause }) => cause);
  const fault =
    first?.cause ||
    (!activeSlot && !diversion && 'no slot is active') ||
    (!frontBackend && `the front has no backend${frontFault ? `: ${frontFault}` : ''}`);
  const problem = [addressFault, fault, fault && startFault, storeFault].filter(Boolean).join('; ');
  const fine = diversion
    ? { reason: 'Forwarding', message: diversion }
    : { reason: 'Serving', message: `slot ${activeSlot} is serving` };
  const ready: Verdict = problem
    ? { type: 'Ready', status: 'False', reason: first?.type ?? 'NotReady', message: problem }
    : { type: 'Ready', status: 'True', ...fine };

  return [
    ready,
    ...troubles.map(({ type, reasons: [ifTrue, ifFalse], cause }): Verdict => {
      if (cause) return { type, status: 'True', reason: ifTrue, message: cause };
      if (type === 'LeaseStale' && lease.stale === undefined)
        return { type, status: 'Unknown', reason: 'LeaseUnreadable', message: 'the server cannot be asked' };
      return { type, status: 'False', reason: ifFalse, message: '' };
    }),
  ];
}

/** A lease that is missing, or was never renewed, is not stale. */
export function leaseAge(
  renewTime: string | undefined,
  nowMs: number,
  boundMs: number,
): Installation['lease'] {
  if (!renewTime) return { stale: false };
  const staleInMs = Date.parse(renewTime) + boundMs - nowMs;
  return staleInMs < 0 ? { stale: true } : { stale: false, staleInMs };
}
