import { mkdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { Layout } from '../../shared/host/layout.ts';
import { tempDir } from './basics.ts';

/** A host that allows programs in `cache` and `bin`, and files in `state/files` and `etc`, all under `at`. */
export function hostWithDirs() {
  const root = realpathSync(tempDir());
  // Not `join`, which would resolve `..` itself.
  const at = (path) => `${root}/${path}`;
  for (const dir of ['cache', 'bin', 'state/files', 'etc', 'outside'])
    mkdirSync(join(root, dir), { recursive: true });
  const host = {
    layout: new Layout(at('state')),
    config: { fileDirs: [at('etc')] },
    tools: { cacheDir: at('cache'), ownDirs: [at('bin')] },
  };
  return { host, at };
}
