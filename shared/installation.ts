import { fileURLToPath } from 'node:url';

/** The command line for one of Baton's own entry points. The build puts them beside every chunk. */
export function entryPoint(name: 'baton' | 'relay', ...args: string[]): [string, ...string[]] {
  return [process.execPath, fileURLToPath(new URL(`./${name}.js`, import.meta.url)), ...args];
}
