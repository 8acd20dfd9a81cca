// etcd numbers the writes that it is given by itself. To keep their revisions, they are put into a snapshot instead.

import { statSync } from 'node:fs';
import { join } from 'node:path';
import { firstNames } from '../../../contract/words.ts';
import { encode } from '../../../kube/protobuf.ts';
import { BatonError } from '../../../system/errors.ts';
import { makePrivateDir } from '../../../system/files.ts';
import { leasePorts } from '../../members/ports.ts';
import { etcdMember, unpackSnapshot } from '../etcd.ts';
import { quotaFlags, quotaIn } from '../etcd-quota.ts';
import { BoltFile } from './bolt.ts';
import type { OtherStore } from './other-store.ts';
import type { Sink } from './sink.ts';

/** An etcd at its quota refuses every write. */
const fullest = 0.8;
/** etcd takes requests of 1.5 MiB, of which an update's own parts need a little. kine takes larger ones. */
const largestValue = 1.5 * 2 ** 20 - 2048;

function bigEndian(value: number): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64BE(BigInt(value));
  return bytes;
}

/** How etcd spells a revision, and the place within it. A `t` marks a deletion. */
const spelt = (revision: number, mark = ''): Buffer =>
  Buffer.concat([bigEndian(revision), Buffer.from('_'), bigEndian(0), Buffer.from(mark)]);

export async function etcdSink(next: OtherStore): Promise<Sink> {
  makePrivateDir(next.scratch);
  await leasePorts(next, next.spare(etcdMember));
  const path = join(next.scratch, 'etcd.snapshot');
  const file = new BoltFile(path);
  const leases = new Set<number>();
  const tooLarge = new Set<string>();
  // A server that has compacted before takes it for granted that this key exists. No write has the first revision.
  file.put(spelt(1), encode({ 1: 'compact_rev_key', 2: 1, 3: 1, 4: 1, 5: '0' }));

  return {
    async take(writes) {
      for (const { revision, key, value, createRevision, seconds } of writes) {
        const pair = value && { 2: createRevision, 3: revision, 4: 1, 5: value, 6: seconds };
        file.put(spelt(revision, value ? '' : 't'), encode({ 1: key, ...pair }));
        if (seconds) leases.add(seconds);
        if (value && value.length > largestValue) tooLarge.add(key);
        else tooLarge.delete(key);
      }
    },
    async getReady() {
      if (tooLarge.size > 0)
        throw new BatonError(
          'NoRoom',
          `etcd could not update an object of more than 1.5 MiB: first shrink or delete ${firstNames([...tooLarge], 5)}`,
        );
      const [bytes, quota] = [statSync(path).size, quotaIn(quotaFlags(next.spec))];
      if (bytes > fullest * quota)
        throw new BatonError(
          'NoRoom',
          `the data takes ${Math.ceil(bytes / 2 ** 20)} MiB in etcd, which is too near its quota of ${quota / 2 ** 20} MiB: raise storeQuota`,
        );
    },
    async finish({ compacted }, signal) {
      file.endBucket('key');
      for (const seconds of [...leases].sort((a, b) => a - b))
        file.put(bigEndian(seconds), encode({ 1: seconds, 2: seconds }));
      file.endBucket('lease');
      for (const name of ['members', 'members_removed']) file.endBucket(name);
      if (compacted)
        for (const key of ['finishedCompactRev', 'scheduledCompactRev'])
          file.put(Buffer.from(key), spelt(compacted));
      file.endBucket('meta');
      file.finish();
      await unpackSnapshot(next.program('etcdutl').path, next, path, { 'skip-hash-check': true }, signal);
      await next.start(etcdMember, signal);
    },
    close: () => file.close(),
  };
}
