import { basename } from 'node:path';
import type { Options, Result } from 'execa';
import { BatonError, type ErrorCode } from './errors.ts';
import { redact } from './redact.ts';
import type { Unit } from './runner/runner.ts';

const apart = { cwd: '/', extendEnv: false, stdin: 'ignore', reject: false } satisfies Options;

function optionsFor(
  { env }: Unit,
  cancelSignal: AbortSignal,
): typeof apart & Pick<Options, 'env' | 'cancelSignal'> {
  return { ...apart, env: { PATH: process.env.PATH, ...env }, cancelSignal };
}

/** The error quotes the program's stderr with secrets hidden, and none of its arguments. */
function failure(
  { program }: Unit,
  result: Pick<Result, 'signal' | 'exitCode' | 'code'> & { stderr?: string },
  code: ErrorCode,
): BatonError {
  const how = result.signal
    ? `was ended by ${result.signal}`
    : result.exitCode
      ? `exited with ${result.exitCode}`
      : `could not be run (${result.code})`;
  const words = redact(result.stderr ?? '')
    .trim()
    .split('\n')
    .slice(-3)
    .join(' ')
    .slice(-800);
  return new BatonError(code, `${basename(program)} ${how}${words && `: ${words}`}`);
}

/** Runs a program to its end. */
export async function runToEnd(
  unit: Unit,
  code: ErrorCode,
  signal: AbortSignal,
  stdout: 'ignore' | 'pipe' = 'ignore',
): Promise<string> {
  const [file = unit.program, ...rest] = [...(unit.launcher ?? []), unit.program, ...unit.args];
  const { execa } = await import('execa');
  const result = await execa(file, rest, { ...optionsFor(unit, signal), stdout });
  signal.throwIfAborted();
  if (result.failed) throw failure(unit, result, code);
  return result.stdout ?? '';
}

/** As `runToEnd`, for output that is too large to keep. */
export async function* outputOf(
  unit: Unit,
  code: ErrorCode,
  signal: AbortSignal,
): AsyncGenerator<Uint8Array> {
  const { execa } = await import('execa');
  const running = execa(unit.program, unit.args, { ...optionsFor(unit, signal), buffer: { stdout: false } });
  yield* running.iterable({ binary: true });
  const result = await running;
  signal.throwIfAborted();
  if (result.failed) throw failure(unit, result, code);
}
