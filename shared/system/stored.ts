import { BatonError, messageOf } from './errors.ts';
import { readIfPresent, replaceFile } from './files.ts';

/** The version of everything that Baton stores, on disk and in JetStream. */
export const format = 1;

/** What a later release has stored. It is whole, so nothing may be done about it but to run that release. */
export class NewerFormat extends BatonError {
  constructor(where: string, found: number) {
    super(
      'DamagedState',
      `${where} cannot be read and was left untouched: it has format ${found}, and this Baton reads format ${format}. A newer release wrote it: run that release`,
    );
  }
}

/** Reads what Baton stored. `where` names it in errors. What cannot be read is never guessed at. */
export function decodeStored<T>(text: string, where: string, parse: (data: unknown) => T): T {
  try {
    const data: { format?: unknown } | null = JSON.parse(text);
    if (typeof data?.format === 'number' && data.format > format) throw new NewerFormat(where, data.format);
    if (data?.format !== format)
      throw new Error(`it names no known format, and this Baton reads format ${format}`);
    return parse(data);
  } catch (error) {
    if (error instanceof NewerFormat) throw error;
    // JSON.parse quotes the text, which may hold a password.
    const why = error instanceof SyntaxError ? 'it is not JSON' : messageOf(error).replace(/\s+/g, ' ');
    throw new BatonError(
      'DamagedState',
      `${where} cannot be read and was left untouched: ${why}. It is damaged: restore it from a copy`,
    );
  }
}

export function encodeStored(data: object): string {
  return JSON.stringify({ format, ...data });
}

export function readStored<T>(path: string, parse: (data: unknown) => T): T | undefined {
  const text = readIfPresent(path);
  return text === undefined ? undefined : decodeStored(text, path, parse);
}

/** What is written without being read first must not replace a later release's file either. */
export function writeStored(path: string, data: object): void {
  try {
    readStored(path, () => undefined);
  } catch (error) {
    if (error instanceof NewerFormat) throw error;
  }
  replaceFile(path, `${encodeStored(data)}\n`);
}
