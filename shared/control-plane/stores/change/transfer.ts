import type { CallContext } from '../../../contract/verbs.ts';
import type { Slot } from '../../members/slot.ts';
import type { OtherStore } from './other-store.ts';

/** Holds the server's calls to its store while `work` runs. The signal aborts when they have waited too long. */
export type Hold = (work: (signal: AbortSignal) => Promise<void>) => Promise<void>;

/** A way to get a cluster's data into its next store, under the same revisions. */
export interface Transfer {
  /** Whether the former store is still of use afterwards, and is kept until a finalize. */
  leavesFormer: boolean;
  /** Fills the next store while the cluster serves. It then calls `switchOver` with what must be done while nothing writes. */
  run(serving: Slot, next: OtherStore, context: CallContext, switchOver: Hold): Promise<void>;
  /** Ends what ties the serving store to the other, before the other's members are stopped. It can be repeated. */
  dismiss(serving: Slot, other: OtherStore, hold: Hold): Promise<void>;
}
