// Asks a source which versions it has.

import { mkdtemp, readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import * as z from 'zod';
import { newestTested } from '../contract/support.ts';
import { isMinor, parseVersion, tagOf, tryParseVersion } from '../contract/version.ts';
import type { ListedDistribution, VersionList } from '../contract/version-list.ts';
import { messageOf } from '../system/errors.ts';
import { catalog, kubernetesModule } from './catalog.ts';
import { download, NotFound, withoutCredentials } from './download.ts';
import { findGo, moduleVersions } from './go.ts';
import type { Watch, Workplace } from './job.ts';
import { prebuiltVersions } from './prebuilt.ts';
import { baseOf } from './releases.ts';
import type { ToolSettings } from './settings.ts';
import { removeTree } from './tree.ts';

/** Kubernetes has one marker for each minor and no index of them, so this many of the newest are asked for. */
const minorsAsked = 10;
const limits = { maxBytes: 1e6, stallMs: 15_000 };

export interface Published {
  versions: string[];
  /** Why a part of the source is missing from the versions. */
  problem?: string;
}

async function fetchText({ scratch, signal }: Workplace, url: string): Promise<string> {
  const path = join(scratch, posix.basename(url));
  await download(url, path, { ...limits, signal });
  return readFile(path, 'utf8');
}

/** Upstream moves a marker when the release's programs can be downloaded, which is later than it makes the tag. */
async function kubernetesReleases(place: Workplace, base: string): Promise<string[]> {
  const directory = `${base}dl.k8s.io/release/`;
  async function marker(name: string): Promise<string[]> {
    const url = `${directory}${name}.txt`;
    const text = await fetchText(place, url).catch((error) =>
      error instanceof NotFound ? undefined : Promise.reject(error),
    );
    if (text === undefined) return [];
    const version = tryParseVersion(text);
    if (!version) throw new Error(`${withoutCredentials(url)} does not hold a version`);
    return [tagOf(version)];
  }
  const newest = Math.max(
    ...[newestTested, ...(await marker('stable'))].map((each) => parseVersion(each).minor),
  );
  const found: string[] = [];
  for (let back = 0; back < minorsAsked; back++) found.push(...(await marker(`stable-1.${newest - back}`)));
  if (found.length === 0)
    throw new Error(`${withoutCredentials(directory)} has no file such as stable-1.${newest}.txt`);
  return found;
}

const k3sChannels = z.object({ data: z.array(z.object({ id: z.string(), latest: z.string().optional() })) });

/** The channel server leaves out the releases that k3s has withdrawn, which its tags do not. */
async function k3sReleases(place: Workplace, base: string): Promise<string[]> {
  const url = `${base}update.k3s.io/v1-release/channels`;
  const text = await fetchText(place, url);
  try {
    return k3sChannels
      .parse(JSON.parse(text))
      .data.flatMap(({ id, latest }) => (isMinor(id) && latest) || []);
  } catch (cause) {
    throw new Error(`${withoutCredentials(url)} does not hold a list of channels`, { cause });
  }
}

/** What conda-forge lacks is built from the Go module, so both count. */
async function kubernetesPackages(place: Workplace): Promise<Published> {
  const problems: string[] = [];
  const unless = (error: unknown): string[] => {
    problems.push(messageOf(error));
    return [];
  };
  const fromGo = async (): Promise<string[]> => moduleVersions(await findGo(place), kubernetesModule);
  const versions = [
    ...(await prebuiltVersions('kubernetes', place).catch(unless)),
    ...(await fromGo().catch(unless)),
  ];
  if (versions.length === 0) throw new Error(problems.join('; ') || 'the source lists no version');
  return { versions, problem: problems[0] };
}

export function listSourceOf(
  name: ListedDistribution,
  { source, mirror }: ToolSettings,
): VersionList['source'] {
  if (source === 'packages' && catalog[name].packaged) return source;
  return mirror ? 'mirror' : 'releases';
}

/** At least the newest patch of each minor that the host's source has. It may include prereleases. */
export async function publishedVersions(
  name: ListedDistribution,
  settings: ToolSettings,
  watch: Watch,
): Promise<Published> {
  const place = { ...watch, scratch: await mkdtemp(join(tmpdir(), 'baton-versions-')) };
  try {
    if (listSourceOf(name, settings) === 'packages') return await kubernetesPackages(place);
    const releases = name === 'k3s' ? k3sReleases : kubernetesReleases;
    return { versions: await releases(place, baseOf(settings.mirror)) };
  } finally {
    await removeTree(place.scratch);
  }
}
