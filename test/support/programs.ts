import { existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensureTool, toolSettings } from '../../shared/tools/index.ts';

export const oldNats = 'v2.9.25';
export const oldEtcd = 'v3.4.16';
/** A release of each later minor. */
export const etcdMinors = ['v3.5.33', 'v3.6.18', 'v3.7.4'];
export const postgresMajors = { old: '15', new: '18' };

export const onPath = (name) =>
  process.env.PATH.split(':')
    .map((dir) => join(dir, name))
    .find(existsSync);

export async function programsOf(name, version, onProgress) {
  return (await ensureTool({ name, version }, toolSettings(), { onProgress })).programs;
}

/**
 * Stand-ins, which inject faults: a directory with a tool's real programs, where each one in `faults`
 * is a script that runs those lines of shell first. `$real` is the real program.
 * Returns the function that removes them.
 */
export function standIns(dir, programs, faults) {
  const remove = () => rmSync(dir, { recursive: true, force: true });
  remove();
  mkdirSync(dir, { recursive: true });
  for (const [name, real] of Object.entries(programs)) {
    if (!faults[name]) symlinkSync(real, join(dir, name));
    else
      writeFileSync(join(dir, name), `#!/bin/sh\nreal='${real}'\n${faults[name]}\nexec "$real" "$@"\n`, {
        mode: 0o755,
      });
  }
  return remove;
}

/** A fault that spares `--version`. */
export const whenRun = (fault) => `if [ "$1" != --version ]; then\n${fault}\nfi`;
