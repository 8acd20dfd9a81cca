// Working out a cluster's stack costs far more than seeing that its processes live, so a cluster that is in order rests.

import { backupIntervalMs } from '../../../shared/contract/backup.ts';
import type { ClusterRecord, MemberRecord } from '../../../shared/host/record.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { hostAddresses } from '../../../shared/system/addresses.ts';
import { isAlive, mayBeAlive } from '../../../shared/system/procfs.ts';
import { isTethered } from '../../../shared/system/tethers.ts';
import { nextBeat } from '../../../shared/system/time.ts';
import { upkeepEveryMs } from './pace.ts';

export const lookMs = 250;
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
  #thoroughAt = 0;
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

  /** Ends the rest of a cluster that has lost a member, and of all if the host's addresses have changed. */
  look(records: ClusterRecord[], now: number): void {
    const isThorough = now >= this.#thoroughAt;
    const lives = ({ instance }: MemberRecord): boolean =>
      isTethered(instance) || (isThorough ? isAlive(instance) : mayBeAlive(instance));
    for (const record of records) if (!record.members.every(lives)) this.#until.delete(record);
    if (!isThorough) return;
    this.#thoroughAt = nextBeat(now, shortRestMs);
    const addresses = hostAddresses().join();
    if (addresses !== this.#addresses) this.disturb();
    this.#addresses = addresses;
  }

  /** A replica may have work at any time, since the other hosts decide that. */
  includesAll(records: ClusterRecord[], now: number): boolean {
    return records.every((record) => !record.replica && this.includes(record, now));
  }

  /** How long the next look can wait, unless a tether is cut or a record changes. */
  pauseMs(records: ClusterRecord[], now: number): number {
    const isTold = records.every(({ members }) => members.every(({ instance }) => isTethered(instance)));
    return isTold && this.includesAll(records, now)
      ? Math.ceil(nextBeat(now, shortRestMs) - now) + 1
      : lookMs;
  }
}
