// Installs the npm packages unless they already match the lock file, so that `npm test`, `npm pack` and
// `npm run demo` work on a fresh clone.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
  // No package needs its install script, and some would compile native code for minutes.
  const { status } = spawnSync('npm', ['ci', '--include=dev', '--ignore-scripts'], {
    stdio: ['ignore', 2, 2],
  });
  process.exit(status ?? 1);
}
