import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The package that this code runs from. The build puts every chunk directly in its `dist/`. */
export const ownPackage = fileURLToPath(new URL('..', import.meta.url));

/** The command line for one of a package's entry points. */
export function entryPoint(
  name: 'baton' | 'relay' | 'terminator' | 'bridge' | 'supervisor' | 'page',
  from = ownPackage,
): [string, string] {
  return [process.execPath, join(from, 'dist', `${name}.js`)];
}
