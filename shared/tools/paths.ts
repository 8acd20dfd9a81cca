import { accessSync, constants, readdirSync, statSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { hasCode } from '../system/errors.ts';

export function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The paths of what is in `dir`; none if it is absent or closed to us. */
export function childrenOf(dir: string): string[] {
  try {
    return readdirSync(dir)
      .sort()
      .map((name) => join(dir, name));
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR', 'EACCES')) return [];
    throw error;
  }
}

/** A relative entry of PATH would run whatever the working directory happens to hold. */
export function pathDirs(env: NodeJS.ProcessEnv): string[] {
  return (env.PATH ?? '').split(delimiter).filter(isAbsolute);
}

export function onPath(program: string, env: NodeJS.ProcessEnv): string | undefined {
  return pathDirs(env)
    .map((dir) => join(dir, program))
    .find(isProgram);
}

/** micromamba's shell hook defines a function and MAMBA_EXE, and need not put it on PATH. */
export function findMicromamba(env: NodeJS.ProcessEnv): string | undefined {
  const hooked = env.MAMBA_EXE;
  return (
    onPath('micromamba', env) ?? (hooked && isAbsolute(hooked) && isProgram(hooked) ? hooked : undefined)
  );
}
