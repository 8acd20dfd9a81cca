import { closeSync, constants, openSync, readFileSync, renameSync, writeSync } from 'node:fs';
import { discard } from '../../host/removal.ts';
import { runToEnd } from '../../system/command.ts';
import { hasCode } from '../../system/errors.ts';
import { replaceFile } from '../../system/files.ts';

/** Linux's O_PATH, which Node does not name. It refers to a pipe without being its reader or its writer. */
const referenceOnly = 0o10000000;
const lookEveryMs = 10;

/**
 * Holds a starting program at the point where it reads a certain file, by putting a named pipe in
 * the file's place. A controller spends half of its start loading and making an RSA key, and can
 * do that while its predecessor still works.
 *
 * The kernel looks a path up and opens it in two steps, so the program may open the pipe after the
 * plain file is back. The pipe is therefore kept, and answered, until `close`.
 */
export class Cue {
  readonly #path: string;
  readonly #content: string;
  readonly #reference: number;
  #writer: number | undefined;
  #restored = false;
  #looking: NodeJS.Timeout | undefined;

  private constructor(path: string, content: string, reference: number) {
    this.#path = path;
    this.#content = content;
    this.#reference = reference;
  }

  /** The file must be smaller than a pipe's buffer. */
  static async place(path: string, signal: AbortSignal): Promise<Cue> {
    const [content, pipe] = [readFileSync(path, 'utf8'), `${path}.pipe`];
    discard(pipe);
    await runToEnd({ program: 'mkfifo', args: ['-m', '600', pipe] }, 'ProgramUnavailable', signal);
    renameSync(pipe, path);
    return new Cue(path, content, openSync(path, referenceOnly));
  }

  /** Whether the program is now waiting to read. */
  reached(): boolean {
    try {
      this.#writer ??= openSync(
        `/proc/self/fd/${this.#reference}`,
        constants.O_WRONLY | constants.O_NONBLOCK,
      );
    } catch (error) {
      if (hasCode(error, 'ENXIO')) return false;
      throw error;
    }
    // A pipe gives its content to one reader only, so any other reader must find the plain file.
    this.#restore();
    return true;
  }

  /** Lets the program go on, whether it waits already or comes later. */
  give(): void {
    this.#restore();
    if (this.#answer()) return;
    this.#looking = setInterval(() => {
      try {
        if (this.#answer()) clearInterval(this.#looking);
      } catch {
        // Out of descriptors, say. The next look tries again, and the program's gate bounds the wait.
      }
    }, lookEveryMs).unref();
  }

  /** Call it once, when the program has passed its gate or has been given up. */
  close(): void {
    clearInterval(this.#looking);
    if (this.#writer !== undefined) closeSync(this.#writer);
    closeSync(this.#reference);
  }

  #restore(): void {
    if (!this.#restored) replaceFile(this.#path, this.#content);
    this.#restored = true;
  }

  /** Returns whether there was a reader to answer. */
  #answer(): boolean {
    if (!this.reached() || this.#writer === undefined) return false;
    try {
      writeSync(this.#writer, this.#content);
    } catch (error) {
      // The program has died, which its gate reports.
      if (!hasCode(error, 'EPIPE')) throw error;
    } finally {
      closeSync(this.#writer);
      this.#writer = undefined;
    }
    return true;
  }
}
