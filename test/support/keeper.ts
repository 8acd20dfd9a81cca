import { spawn } from 'node:child_process';

/** The directory comes as input, since some tests look for processes whose command line or environment names it. */
const script = `read -r root; read -r _
[ -d "$root" ] && BATON_STATE_DIR=$root "$@" down && rm -rf "$root"`;

/**
 * Baton's processes outlive whoever started them. So this takes an installation down if the test's process ends first,
 * as at Ctrl-C. Returns the function that dismisses it.
 */
export function startKeeper(root, program) {
  const keeper = spawn('sh', ['-c', script, 'keeper', process.execPath, program], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  keeper.stdin.unref().write(`${root}\n`);
  keeper.unref();
  return () => keeper.kill();
}
