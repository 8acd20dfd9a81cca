import { type IndexCopy, indexCopy } from '../contract/authority.ts';
import { digestOf } from '../system/digest.ts';
import { readIfPresent } from '../system/files.ts';
import { decodeStored, writeStored } from '../system/stored.ts';
import type { Layout } from './layout.ts';

/** Both may run in one state directory, where each file has one writer. */
type Keeper = 'roll-scheduler' | 'host-authority';

const pathOf = (layout: Layout, keeper: Keeper): string => layout.path('index', `${keeper}.json`);

const digests = new WeakMap<IndexCopy['hosts'], string>();
/** Each census reads the copy, which is large and seldom changes. */
let lastRead: { text: string; copy: IndexCopy } | undefined;

/** The same in whatever order the clusters are listed. The object must not change afterwards. */
export function digestOfHosts(hosts: IndexCopy['hosts']): string {
  const digest = digests.get(hosts) ?? digestOf(Object.entries(hosts).map(String).sort().join());
  digests.set(hosts, digest);
  return digest;
}

export function readIndexCopy(layout: Layout, keeper: Keeper): IndexCopy | undefined {
  const path = pathOf(layout, keeper);
  const text = readIfPresent(path);
  if (text === undefined) return undefined;
  if (lastRead?.text !== text) lastRead = { text, copy: decodeStored(text, path, indexCopy.parse) };
  return lastRead.copy;
}

export function writeIndexCopy(layout: Layout, keeper: Keeper, copy: IndexCopy): void {
  writeStored(pathOf(layout, keeper), copy);
}
