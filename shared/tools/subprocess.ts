import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { stripVTControlCharacters } from 'node:util';
import { closeOf } from '../system/close.ts';
import { redact } from '../system/redact.ts';
import { killGroup } from '../system/signals.ts';
import { within } from '../system/time.ts';

const keptChars = 16_384;
const drainMs = 1_000;

export interface RunOptions {
  env: NodeJS.ProcessEnv;
  cwd: string;
  timeoutMs: number;
  signal?: AbortSignal;
  /** Called with each line of output. */
  onLine?: (line: string, stream: 'stdout' | 'stderr') => void;
}

export interface Outcome {
  /** The end of stdout and stderr together. */
  output: string;
  /** Why the run failed, if it did: `exited with 1`. */
  problem?: string;
}

/** The last lines of a program's output, fit for a one-line message. */
export function lastLines(output: string, lineCount: number): string {
  const lines = redact(stripVTControlCharacters(output))
    .split(/[\r\n]+/)
    .map((line) => line.replace(/[\s\p{Cc}]+/gu, ' ').trim())
    .filter(Boolean);
  return lines.slice(-lineCount).join(' | ').slice(-800);
}

/**
 * Runs a program in a process group of its own, and ends the whole group when the program exits,
 * the time is up or the signal aborts. Its stdin is a pipe that stays open and silent.
 */
export async function run(file: string, args: string[], options: RunOptions): Promise<Outcome> {
  const { env, cwd, timeoutMs, signal, onLine } = options;
  signal?.throwIfAborted();
  const child = spawn(file, args, { env, cwd, detached: true });
  const closed = closeOf(child);
  let output = '';
  for (const stream of ['stdout', 'stderr'] as const) {
    const input = child[stream];
    input?.setEncoding('utf8').on('data', (text: string) => {
      output = (output + text).slice(-keptChars);
    });
    if (input && onLine) createInterface({ input }).on('line', (line) => onLine(line, stream));
  }

  const kill = (): void => killGroup(child.pid);
  let timedOut = false;
  const timer = setTimeout(() => {
    timedOut = true;
    kill();
  }, timeoutMs);
  signal?.addEventListener('abort', kill);
  try {
    const [code, killedBy] = await once(child, 'exit');
    kill();
    // A descendant that left the group may hold the pipes for ever.
    await within(closed, drainMs);
    signal?.throwIfAborted();
    if (code === 0) return { output };
    if (timedOut) return { output, problem: `did not finish in ${timeoutMs / 1000} s` };
    return { output, problem: killedBy ? `was killed by ${killedBy}` : `exited with ${code}` };
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', kill);
    for (const stream of [child.stdin, child.stdout, child.stderr]) stream?.destroy();
  }
}
