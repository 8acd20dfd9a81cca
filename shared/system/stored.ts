import { BatonError, messageOf } from '../errors.ts';
import { readIfPresent, replaceFile } from './files.ts';

/** The version of everything that Baton stores, on disk and in JetStream. */
export const format = 1;

/** Reads what Baton stored. `where` names it in errors. What cannot be read is never guessed at. */
export function decodeStored<T>(text: string, where: string, parse: (data: unknown) => T): T {
  try {
    const data: { format?: unknown } = JSON.parse(text);
    if (data.format !== format)
      throw new Error(`it has format ${data.format}, and this Baton reads format ${format}`);
    return parse(data);
  } catch (error) {
    // JSON.parse quotes the text, which may hold a password.
    const why = error instanceof SyntaxError ? 'it is not JSON' : messageOf(error).replace(/\s+/g, ' ');
    throw new BatonError(
      'DamagedState',
      `${where} cannot be read and was left untouched: ${why}. Restore it, or run the release that wrote it`,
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

export function writeStored(path: string, data: object): void {
  replaceFile(path, `${encodeStored(data)}\n`);
}
