// What tenant-watcher could not keep or approve in a cluster, for the cluster's status.

import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { messageOf } from '../system/errors.ts';
import { readStored, writeStored } from '../system/stored.ts';
import type { Layout } from './layout.ts';

const stored = z.object({ problems: z.array(z.string()) });
const pathOf = (layout: Layout, cluster: string): string => layout.cluster(cluster, 'addon-problems.json');

export function addonProblems(layout: Layout, cluster: string): string[] {
  try {
    return readStored(pathOf(layout, cluster), stored.parse)?.problems ?? [];
  } catch (error) {
    return [messageOf(error)];
  }
}

export function noteAddonProblems(layout: Layout, cluster: string, problems: string[]): void {
  // A cluster that was purged meanwhile must not get its directory back.
  if (existsSync(layout.cluster(cluster)) && !isDeepStrictEqual(problems, addonProblems(layout, cluster)))
    writeStored(pathOf(layout, cluster), { problems });
}
