import { type IndexCopy, indexCopy } from '../contract/authority.ts';
import { digestOf } from '../system/digest.ts';
import { readStored, writeStored } from '../system/stored.ts';
import type { Layout } from './layout.ts';

/** Both may run in one state directory, where each file has one writer. */
type Keeper = 'roll-scheduler' | 'host-authority';

const pathOf = (layout: Layout, keeper: Keeper): string => layout.path('index', `${keeper}.json`);

/** The same in whatever order the clusters are listed. */
export function digestOfHosts(hosts: IndexCopy['hosts']): string {
  return digestOf(
    Object.keys(hosts)
      .sort()
      .map((cluster) => `${cluster}=${hosts[cluster]}`)
      .join(),
  );
}

export function readIndexCopy(layout: Layout, keeper: Keeper): IndexCopy | undefined {
  return readStored(pathOf(layout, keeper), indexCopy.parse);
}

export function writeIndexCopy(layout: Layout, keeper: Keeper, copy: IndexCopy): void {
  writeStored(pathOf(layout, keeper), copy);
}
