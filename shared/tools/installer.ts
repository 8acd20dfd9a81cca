import { basename } from 'node:path';
import type { Workplace } from './job.ts';
import { lastLines, run } from './subprocess.ts';

// A build of Kubernetes can take more than an hour on one slow core.
const timeoutMs = 2 * 60 * 60_000;
const progressEveryMs = 5_000;

// If Baton is killed, its lock is freed and the next install starts afresh. An installer that lived
// on would write into that one's entry, so a watcher kills the group as soon as our pipe closes.
const tethered = `
umask 022
exec 3<&0 </dev/null
{ read -r _ <&3; kill -s KILL 0; } >/dev/null 2>&1 &
exec "$@" 3<&-
`;

export class InstallerFailed extends Error {
  readonly stdout: string;

  constructor(message: string, stdout: string) {
    super(message);
    this.stdout = stdout;
  }
}

export interface InstallerOptions {
  /** The scratch directory, unless this is set. */
  cwd?: string;
  /** Turns each line of stderr into the progress to show. By default that is the line itself. */
  describe?: (line: string) => string;
}

/**
 * Runs a program that writes into the job's directories, and returns its stdout.
 * Progress flows even while it is silent.
 */
export async function runInstaller(
  place: Workplace,
  file: string,
  args: string[],
  env: NodeJS.ProcessEnv,
  { cwd = place.scratch, describe }: InstallerOptions = {},
): Promise<string> {
  const program = basename(file);
  const start = performance.now();
  const stdout: string[] = [];
  let latest = '';
  const ticker = setInterval(() => {
    const seconds = Math.round((performance.now() - start) / 1000);
    place.onProgress?.(`${program}, ${seconds} s: ${lastLines(latest, 1).slice(0, 100) || 'working'}`);
  }, progressEveryMs);
  try {
    const { output, problem } = await run('/bin/sh', ['-c', tethered, 'sh', file, ...args], {
      env,
      cwd,
      timeoutMs,
      signal: place.signal,
      onLine: (line: string, stream: 'stdout' | 'stderr'): void => {
        if (stream === 'stdout') stdout.push(line);
        if (line.trim()) latest = describe && stream === 'stderr' ? describe(line) : line;
      },
    });
    if (problem)
      throw new InstallerFailed(
        `${program} ${problem}: ${lastLines(output, 4) || 'it printed nothing'}`,
        stdout.join('\n'),
      );
    return stdout.join('\n');
  } finally {
    clearInterval(ticker);
  }
}
