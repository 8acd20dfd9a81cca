import { closeSync, constants, openSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { hasCode } from '../../../shared/errors.ts';
import { replaceFile } from '../../../shared/system/files.ts';
import { runToEnd } from '../command.ts';

/**
 * Holds a starting program at the point where it reads a certain file, by putting a named pipe in
 * the file's place. A controller spends half of its start loading and making an RSA key, and can
 * do that while its predecessor still works.
 */
export class Cue {
  readonly #path: string;
  readonly #content: string;
  #pipe: number | undefined;

  private constructor(path: string) {
    this.#path = path;
    this.#content = readFileSync(path, 'utf8');
  }

  /** The file must be smaller than a pipe's buffer. */
  static async place(path: string, signal: AbortSignal): Promise<Cue> {
    const cue = new Cue(path);
    rmSync(path);
    await runToEnd({ program: 'mkfifo', args: ['-m', '600', path] }, 'ProgramUnavailable', signal);
    return cue;
  }

  /** Whether the program is now waiting to read. */
  reached(): boolean {
    try {
      this.#pipe ??= openSync(this.#path, constants.O_WRONLY | constants.O_NONBLOCK);
      return true;
    } catch (error) {
      if (hasCode(error, 'ENXIO')) return false;
      throw error;
    }
  }

  /** Lets the program go on, and leaves a plain file for any later read. */
  give(): void {
    this.reached();
    replaceFile(this.#path, this.#content);
    if (this.#pipe === undefined) return;
    try {
      writeSync(this.#pipe, this.#content);
    } catch (error) {
      // The program has died, which its gate reports.
      if (!hasCode(error, 'EPIPE')) throw error;
    } finally {
      closeSync(this.#pipe);
    }
  }
}
