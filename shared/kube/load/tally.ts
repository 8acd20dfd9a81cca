export interface Counts {
  requests: number;
  failures: number;
  /** Acknowledged writes that a later read or write did not find. */
  lostWrites: number;
  events: number;
  /** Changes that a watch skipped, repeated or never delivered, without being told to list again. */
  missedEvents: number;
  relists: number;
  /** Open watches that ended, with or without an error, although their client had not stopped. */
  endedWatches: number;
  /** HTTP/2 streams that crossed a GOAWAY, and were opened on the next connection. */
  crossedGoaway: number;
  /** The longest that any one busy client went without an answer. */
  longestGapMs: number;
  /** The first few failures. */
  errors: string[];
}

const mostErrors = 10;

function emptyCounts(): Counts {
  return {
    requests: 0,
    failures: 0,
    lostWrites: 0,
    events: 0,
    missedEvents: 0,
    relists: 0,
    endedWatches: 0,
    crossedGoaway: 0,
    longestGapMs: 0,
    errors: [],
  };
}

export class Tally {
  counts = emptyCounts();

  failed(client: string, why: string): void {
    this.counts.failures++;
    if (this.counts.errors.length < mostErrors) this.counts.errors.push(`${client}: ${why}`);
  }

  watchEnded(): void {
    this.counts.endedWatches++;
  }

  gap(ms: number): void {
    this.counts.longestGapMs = Math.max(this.counts.longestGapMs, Math.round(ms));
  }

  /** The counts since the last call. */
  take(): Counts {
    const taken = this.counts;
    this.counts = emptyCounts();
    return taken;
  }
}
