// Installs the npm packages unless they already match the lock file, so that `npm test` and
// `npm run demo` work on a fresh clone.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
  const { status } = spawnSync('npm', ['ci', '--include=dev'], { stdio: ['ignore', 2, 2] });
  process.exit(status ?? 1);
}
