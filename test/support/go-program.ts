import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { acquireLock } from '../../shared/system/lock.ts';
import { findGo, toolSettings } from '../../shared/tools/index.ts';
import { removeTree } from '../../shared/tools/tree.ts';

/**
 * A program that only the tests run, built from the package `main` of the module that `prepare` makes. It is compiled
 * as Baton compiles its own tools, so Go's cache has much of it, and an interrupted build goes on where it stopped.
 */
export function goProgram({ name, entry, prepare, main, command = ['build'] }) {
  const dir = join(toolSettings().cacheDir, 'test', entry);
  const program = join(dir, name);
  return {
    program,
    async install() {
      if (existsSync(program)) return;
      mkdirSync(dir, { recursive: true });
      const release = await acquireLock(`${program}.lock`, { wait: true });
      const scratch = `${program}.scratch`;
      try {
        if (existsSync(program)) return;
        const onProgress = (line) => console.log(`${name} (${entry}): ${line}`);
        onProgress('building it with Go, which takes minutes once');
        await removeTree(scratch);
        mkdirSync(scratch);
        const module = await prepare(await findGo({ scratch, onProgress }));
        await module.run([...command, ...module.flags, '-o', join(scratch, name), main]);
        renameSync(join(scratch, name), program);
      } finally {
        await removeTree(scratch);
        release();
      }
    },
  };
}
