import { consume, findStored, type Stored } from '../../../shared/bus/consumer.ts';
import { readSubject } from '../../../shared/bus/logins.ts';
import { streams, subjects } from '../../../shared/contract/subjects.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import type { Scheduler } from '../storage.ts';
import { take } from './take.ts';

/** Behind this many requests, the clusters stop waiting for each other's. */
const longBacklog = 50;
const lookAheadMs = 1000;

/** The first of a cluster's requests from that place on, whether or not NATS has named its login. */
async function nextRequest({ bus }: Scheduler, cluster: string, from: number): Promise<Stored | undefined> {
  const plain = subjects.request(cluster);
  const found = await Promise.all(
    [plain, subjects.from('*', plain)].map((subject) => findStored(bus, streams.requests, from, subject)),
  );
  return found.flatMap((each) => each ?? []).sort((a, b) => a.sequence - b.sequence)[0];
}

/** The clusters that may have one of the `backlog` requests from that place on, by whichever way takes fewer reads. */
export async function clustersAsked(
  { bus, index }: Scheduler,
  from: number,
  backlog: number,
): Promise<string[]> {
  const clusters = await index.keys();
  if (clusters.length <= backlog) return clusters;
  const waiting = await Promise.all(
    Array.from({ length: backlog }, (_, at) => findStored(bus, streams.requests, from + at)),
  );
  const asked = new Set(waiting.map((each) => each && readSubject(each.subject).subject));
  return clusters.filter((cluster) => asked.has(subjects.request(cluster)));
}

/**
 * Takes each cluster's requests ahead of the consumer, in their own order. The consumer comes to them
 * later and finds them queued or reported, so nothing depends on this.
 */
function lookAhead(
  scheduler: Scheduler,
  signal: AbortSignal,
): (from: number, backlog: number) => Promise<void> {
  const lanes = new Map<string, { next: number; busy: boolean }>();
  async function follow(cluster: string, from: number): Promise<void> {
    const lane = lanes.get(cluster) ?? { next: from, busy: false };
    lanes.set(cluster, lane);
    lane.next = Math.max(lane.next, from);
    if (lane.busy) return;
    lane.busy = true;
    try {
      while (!signal.aborted) {
        const found = await nextRequest(scheduler, cluster, lane.next);
        if (!found) return;
        await take(scheduler, found, 1);
        lane.next = Math.max(lane.next, found.sequence + 1);
      }
    } finally {
      lane.busy = false;
    }
  }
  return async (from, backlog) => {
    await Promise.all(
      (await clustersAsked(scheduler, from, backlog)).map((cluster) => follow(cluster, from)),
    );
  };
}

/** Copies each request to its cluster's queue, or refuses it. No acknowledgement waits for a roll. */
export function runIntake(scheduler: Scheduler, signal: AbortSignal): Promise<void> {
  const { bus, places, log } = scheduler;
  const look = lookAhead(scheduler, signal);
  // Not at once: if a request ahead crashes us, the consumer must still get nearer to it in each life.
  let lookedAt = performance.now();
  return consume(
    bus,
    { stream: streams.requests, name: 'roll-scheduler', places },
    signal,
    async (delivery) => {
      await take(scheduler, delivery, delivery.deliveries);
      if (delivery.backlog < longBacklog || performance.now() - lookedAt < lookAheadMs) return;
      lookedAt = performance.now();
      look(delivery.sequence + 1, delivery.backlog).catch((error) =>
        log.warn(`could not look ahead: ${messageOf(error)}`),
      );
    },
  );
}
