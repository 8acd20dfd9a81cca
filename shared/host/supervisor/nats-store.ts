import { lstatSync, statfsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { keeperOf } from '../../bus/accounts.ts';
import { listIfPresent, makePrivateDir } from '../../system/files.ts';
import type { Layout } from '../layout.ts';

const leastRoomBytes = 2 ** 20;

export function natsHasRoom(layout: Layout): boolean {
  const { bavail, bsize, files, ffree } = statfsSync(layout.path('nats'));
  // A file system that makes inodes as it needs them counts none.
  return bavail * bsize >= leastRoomBytes && (files === 0 || ffree > 0);
}

/**
 * Gives the streams that are stored in the global account to the accounts that now keep them. They are linked and
 * not moved, so that the release which stored them finds them too after `baton host rollback`.
 */
export function linkGlobalStreams(layout: Layout): void {
  for (const stream of listIfPresent(layout.path('nats', 'jetstream', '$G', 'streams'))) {
    const dir = layout.path('nats', 'jetstream', keeperOf(stream), 'streams');
    if (lstatSync(join(dir, stream), { throwIfNoEntry: false })) continue;
    makePrivateDir(dir);
    symlinkSync(join('..', '..', '$G', 'streams', stream), join(dir, stream));
  }
}
