// Keeps a kine's idea of the present revision moving while another kine writes to the same database.
//
// kine caches the revision, and its poll advances that cache only if the two agreed before. Another kine's write can
// part them, and then only a write of its own moves the cache. Until then, its progress notifications carry the old
// revision, and every streaming list waits for a newer one. From 1.35 an apiserver needs such lists to start.
import { encode, fieldOf, numberOf } from '../../kube/protobuf.ts';
import { sleep } from '../../system/time.ts';
import type { Slot } from '../members/slot.ts';
import { withStore } from './grpc.ts';

/** A read makes kine poll at once. This is time for that poll. */
const pollMs = 150;

/** Outside Kubernetes's prefix, so no server ever sees it. */
export const revisionKey = encode({ 1: '/baton/revision' });

export const revisionOf = (answer: Buffer): number => numberOf(fieldOf(answer, 1), 3) ?? 0;

/** For as long as `isWanted`, writes one empty key through the kine at `url` whenever its revision is stuck. */
export async function keepRevisionMoving(slot: Slot, url: string, isWanted: () => boolean): Promise<void> {
  await withStore(slot, url, async (call) => {
    while (isWanted()) {
      // A read has the database's revision, and a new watch has the cached one.
      const stored = revisionOf(await call('KV/Range', revisionKey));
      await sleep(pollMs);
      const cached = revisionOf(await call('Watch/Watch', encode({ 1: revisionKey })));
      if (cached < stored) await call('KV/Put', revisionKey);
    }
  }).catch((error) => {
    if (isWanted()) throw error;
  });
}
