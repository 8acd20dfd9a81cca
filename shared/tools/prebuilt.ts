import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { catalog, type ToolName } from './catalog.ts';
import { condaVersions } from './conda.ts';
import type { Watch } from './job.ts';
import { findMicromamba } from './paths.ts';
import { removeTree } from './tree.ts';

/** The versions that the `packages` source can install without a build. */
export async function prebuiltVersions(name: ToolName, watch: Watch): Promise<string[]> {
  const { packaged } = catalog[name];
  if (!packaged || !('conda' in packaged) || !findMicromamba(process.env)) return [];
  const scratch = await mkdtemp(join(tmpdir(), 'baton-search-'));
  try {
    return await condaVersions({ ...watch, scratch }, packaged.conda);
  } finally {
    await removeTree(scratch);
  }
}
