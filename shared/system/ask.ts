import { execFile } from 'node:child_process';

export interface Said {
  stdout: string;
  stderr: string;
  /** Set if the program failed: its exit code, or the reason that it has no exit code. */
  failure?: string | number;
}

/** Runs a short command. The services use this, since execa would add megabytes to each of them. */
export function askProgram(
  program: string,
  args: string[],
  options: { env?: NodeJS.ProcessEnv; timeout?: number; signal?: AbortSignal } = {},
): Promise<Said> {
  return new Promise((resolve) => {
    const child = execFile(program, args, options, (error, stdout, stderr) =>
      resolve({
        stdout: stdout.trimEnd(),
        stderr: stderr.trimEnd(),
        failure: error ? (error.code ?? 'no answer') : undefined,
      }),
    );
    child.stdin?.on('error', () => {}).end();
  });
}
