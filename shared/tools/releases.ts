import { chmod, readFile, rename } from 'node:fs/promises';
import { join, posix } from 'node:path';
import * as z from 'zod';
import { type Asset, catalog } from './catalog.ts';
import { download, NotFound, withoutCredentials } from './download.ts';
import { runInstaller } from './installer.ts';
import type { Job } from './job.ts';
import { NoSuchVersion } from './missing.ts';
import { makePublicDir } from './tree.ts';

const maxChecksumsBytes = 1e6;
const maxListBytes = 2e7;
const maxAssetBytes = 2e9;
const architectures: Partial<Record<string, string>> = { x64: 'amd64', arm64: 'arm64' };

/** Reads the output of sha256sum, or a file that holds one bare digest, as Kubernetes publishes. */
function checksumFor(fileName: string, checksums: string): string | undefined {
  if (/^[0-9a-f]{64}$/i.test(checksums.trim())) return checksums.trim().toLowerCase();
  for (const line of checksums.split('\n')) {
    const [, digest, path] = /^([0-9a-f]{64})\s+\*?(\S+)$/i.exec(line.trim()) ?? [];
    if (digest && path && posix.basename(path) === fileName) return digest.toLowerCase();
  }
  return undefined;
}

/** Returns the path of the asset in the scratch directory, once it matches its checksum. */
async function fetchVerified(job: Job, asset: Asset, base: string): Promise<string> {
  const { signal, onProgress } = job;
  const [url, checksumsUrl] = [base + asset.url, base + asset.checksumsUrl];
  const fileName = posix.basename(asset.url);
  const [path, checksumsPath] = [join(job.scratch, fileName), join(job.scratch, 'checksums')];

  onProgress?.(`downloading ${withoutCredentials(url)}`);
  await download(checksumsUrl, checksumsPath, { signal, maxBytes: maxChecksumsBytes });
  const expected = checksumFor(fileName, await readFile(checksumsPath, 'utf8'));
  if (!expected) throw new Error(`${withoutCredentials(checksumsUrl)} has no checksum for ${fileName}`);

  const actual = await download(url, path, { signal, onProgress, maxBytes: maxAssetBytes });
  if (actual !== expected) {
    throw new Error(
      `${withoutCredentials(url)} fails its checksum: expected SHA-256 ${expected}, got ${actual}`,
    );
  }
  return path;
}

async function unpack(job: Job, { holds }: Asset, path: string, bin: string): Promise<void> {
  if ('program' in holds) {
    await chmod(path, 0o755);
    await rename(path, join(bin, holds.program));
    return;
  }
  const members = catalog[job.name].programs.map((program) => posix.join(holds.directory, program));
  const flags = [`--strip-components=${holds.directory ? 1 : 0}`, '--no-same-owner', '--no-same-permissions'];
  await runInstaller(job, 'tar', ['-xzf', path, '-C', bin, ...flags, ...members], { PATH: process.env.PATH });
}

const tagList = z.array(z.object({ ref: z.string() }));

/** The tags of the tool's repository, or none if the list cannot be had. */
async function releaseTags({ name, scratch, signal }: Job, base: string): Promise<string[]> {
  const url = `${base}api.github.com/repos/${catalog[name].repository}/git/matching-refs/tags/v`;
  const path = join(scratch, 'tags');
  try {
    await download(url, path, { signal, maxBytes: maxListBytes });
    return tagList.parse(JSON.parse(await readFile(path, 'utf8'))).map(({ ref }) => posix.basename(ref));
  } catch {
    return [];
  }
}

/** What goes before a URL of the makers'. */
export const baseOf = (mirror: string | undefined): string =>
  mirror ? `${mirror.replace(/\/+$/, '')}/` : 'https://';

export async function installRelease(job: Job, mirror: string | undefined): Promise<void> {
  const arch = process.platform === 'linux' ? architectures[process.arch] : undefined;
  if (!arch)
    throw new Error(`releases are for Linux on amd64 or arm64, not ${process.platform} on ${process.arch}`);
  const assets = job.version && catalog[job.name].assets?.(job.version, arch);
  if (!assets) throw new Error('its makers publish no binaries');

  const base = baseOf(mirror);
  const bin = join(job.prefix, 'bin');
  await makePublicDir(bin);
  try {
    for (const asset of assets) await unpack(job, asset, await fetchVerified(job, asset, base), bin);
  } catch (error) {
    // A missing file alone proves nothing: a mirror may hold only some of the releases.
    const tags = error instanceof NotFound ? await releaseTags(job, base) : [];
    if (tags.length === 0 || tags.some((tag) => tag === job.version)) throw error;
    throw new NoSuchVersion(job, "among its makers' releases", tags);
  }
}
