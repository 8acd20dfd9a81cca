// Working out a cluster's stack costs far more than seeing that its processes live, so a cluster that is in order rests.

import { backupIntervalMs } from '../../../shared/contract/backup.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { hostAddresses } from '../../../shared/system/addresses.ts';
import { allLive, isThorough } from '../../../shared/system/exits.ts';
import { nextBeat } from '../../../shared/system/time.ts';
import { upkeepEveryMs } from './pace.ts';

const shortRestMs = 2000;
/** Longer than the longest back-off, and than the wait for a lost address. */
const alertMs = 60_000;

/** Such a cluster has work to be done at times of its own, between the rounds of upkeep. */
function hasOwnTimes(record: ClusterRecord): boolean {
  const { store, backup } = slotOf(record).spec;
  return Boolean(store.dsnFile) || (backupIntervalMs(backup) ?? alertMs) < alertMs;
}

/** Knows which clusters upkeep may leave alone until its next round. A change makes a new record, which does not rest. */
export class Rest {
  #until = new WeakMap<ClusterRecord, number>();
  #alertUntil = 0;
  #looks = 0;
  #addresses: string | undefined;

  /** For a record at which upkeep has found nothing more to do. */
  begin(record: ClusterRecord, since: number): void {
    const isShort = since < this.#alertUntil || hasOwnTimes(record);
    this.#until.set(record, nextBeat(since, isShort ? shortRestMs : upkeepEveryMs));
  }

  includes(record: ClusterRecord, now: number): boolean {
    return now < (this.#until.get(record) ?? 0);
  }

  /** Ends every rest, and keeps the next ones short for a while. */
  disturb(): void {
    this.#until = new WeakMap();
    this.#alertUntil = performance.now() + alertMs;
  }

  /**
   * Ends the rest of a cluster that has lost a member, and of all if the host's addresses have changed. Returns whether
   * there may be work. A replica may always have some, since the other hosts decide that.
   */
  look(records: ClusterRecord[]): boolean {
    const [look, now] = [this.#looks++, performance.now()];
    for (const record of records)
      if (
        !allLive(
          record.members.map(({ instance }) => instance),
          look,
        )
      )
        this.#until.delete(record);
    if (!isThorough(look)) return records.some((record) => record.replica || !this.includes(record, now));
    const addresses = hostAddresses().join();
    if (addresses !== this.#addresses) this.disturb();
    this.#addresses = addresses;
    return true;
  }
}
