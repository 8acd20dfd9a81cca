// The host's list of versions. It is kept on disk, so that a source which is down leaves an old list and not none.

import { existsSync } from 'node:fs';
import { hostname } from 'node:os';
import * as z from 'zod';
import { versionFor } from '../contract/channel.ts';
import { supportOf } from '../contract/support.ts';
import { compareVersions, isMinor, minorOf, tagOf, tryParseVersion } from '../contract/version.ts';
import type { ListedDistribution, VersionList } from '../contract/version-list.ts';
import { requireListed, requireNewest, warningOf } from '../contract/version-list.ts';
import { messageOf } from '../system/errors.ts';
import { redact } from '../system/redact.ts';
import { readStored, writeStored } from '../system/stored.ts';
import { bounded, timestamp } from '../system/time.ts';
import { listSourceOf, listTools, publishedVersions, type ToolSettings } from '../tools/index.ts';
import type { HostConfig } from './config.ts';
import type { Layout } from './layout.ts';
import { hostName } from './name.ts';

/** The source `packages` may have to borrow a Go first. */
export const listFetchMs = 300_000;
const retryMs = 600_000;

const keptList = z.object({
  /** Stands for the source and the mirror. The list of another source says nothing about this one. */
  origin: z.string(),
  versions: z.array(z.string()),
  fetchedAt: z.string().optional(),
  triedAt: z.string(),
  problem: z.string().optional(),
});
type KeptList = z.infer<typeof keptList>;

export interface Lister {
  layout: Layout;
  config: HostConfig;
  tools: ToolSettings;
}

/** A command on any other machine must not make a state directory. */
const isHost = (layout: Layout): boolean => existsSync(layout.root);

function readKept(path: string, origin: string): KeptList | undefined {
  try {
    const kept = readStored(path, keptList.parse);
    return kept?.origin === origin ? kept : undefined;
  } catch {
    // It is only a copy, and the next fetch replaces it.
    return undefined;
  }
}

function isDue(kept: KeptList | undefined, maxAgeMs: number): boolean {
  // If the clock has been set back, the age is negative.
  const ageMs = Math.abs(Date.now() - Date.parse(kept?.triedAt ?? timestamp(0)));
  return ageMs >= (kept?.problem ? Math.min(maxAgeMs, retryMs) : maxAgeMs);
}

/** By file. Those who ask at the same time share one fetch. */
const fetches = new Map<string, Promise<KeptList>>();

async function keptFor(
  { layout, tools }: Lister,
  distribution: ListedDistribution,
  maxAgeMs: number | undefined,
): Promise<KeptList | undefined> {
  const path = layout.path('versions', `${distribution}.json`);
  const origin = `${listSourceOf(distribution, tools)} ${tools.mirror?.replace(/\/\/[^/]*@/, '//') ?? ''}`;
  const kept = readKept(path, origin);
  if (maxAgeMs === undefined || !isDue(kept, maxAgeMs)) return kept;

  async function fetchList(): Promise<KeptList> {
    const triedAt = timestamp();
    const list = await bounded('fetching the list', listFetchMs, (signal) =>
      publishedVersions(distribution, tools, { signal }),
    ).then(
      (found) => ({ ...found, origin, triedAt, fetchedAt: triedAt }),
      (error) => ({ versions: [], ...kept, origin, triedAt, problem: redact(messageOf(error)) }),
    );
    if (isHost(layout)) writeStored(path, list);
    return list;
  }
  const fetching = fetches.get(path) ?? fetchList().finally(() => fetches.delete(path));
  fetches.set(path, fetching);
  return fetching;
}

/** The releases among some versions, newest first. */
function releasesAmong(versions: string[]): string[] {
  const releases = versions
    .flatMap((each) => tryParseVersion(each) ?? [])
    .filter(({ prerelease }) => !prerelease);
  return [...new Set(releases.map(tagOf))].sort((a, b) => compareVersions(b, a));
}

/** Fetches the list if the last try is `maxAgeMs` old. Without that age, it fetches nothing. */
export async function listVersions(
  lister: Lister,
  distribution: ListedDistribution,
  maxAgeMs: number | undefined,
): Promise<VersionList> {
  const {
    versions = [],
    fetchedAt,
    triedAt,
    problem,
  } = (await keptFor(lister, distribution, maxAgeMs)) ?? {};
  const listed = releasesAmong(versions);
  const atHand = releasesAmong((await listTools(lister.tools, [distribution])).map(({ version }) => version));
  // The list comes first, so that a patch which someone is only trying out here does not get past a mirror's choice.
  const newest = [...listed, ...atHand].filter(
    (version, at, all) => all.findIndex((each) => minorOf(each) === minorOf(version)) === at,
  );
  return {
    host: isHost(lister.layout) ? hostName(lister.layout, lister.config) : hostname(),
    distribution,
    source: listSourceOf(distribution, lister.tools),
    fetchedAt,
    old: fetchedAt !== undefined && fetchedAt !== triedAt,
    problem,
    minors: releasesAmong(newest).map((version) => ({
      minor: minorOf(version),
      newest: version,
      atHand: atHand.filter((each) => minorOf(each) === minorOf(version)),
      ...supportOf(version, Date.now()),
    })),
  };
}

/** The version that was asked for, or for a minor its newest patch. That is never older than the patch that is `running`. */
export async function resolveVersion(
  lister: Lister,
  { distribution, version: running }: { distribution: string; version?: string },
  asked: string,
  note: (text: string) => void,
): Promise<string> {
  if (!isMinor(asked)) return asked;
  const list = await listVersions(lister, requireListed(distribution, asked), 0);
  const warning = warningOf(list);
  if (warning) note(`warning: ${warning}`);
  const newest = requireNewest(list, asked);
  return running ? versionFor({ channel: asked, version: newest }, running) : newest;
}
