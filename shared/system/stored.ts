import { BatonError, messageOf } from './errors.ts';
import { readIfPresent, replaceFile } from './files.ts';

/**
 * Takes a stored value from one format to the next. Each kind of value has its own list of these, and its
 * present format is 1 plus the length of that list.
 */
export type Migration = (data: unknown) => object;

/** What a later release has stored. It is whole, so nothing may be done about it but to run that release. */
export class NewerFormat extends BatonError {
  constructor(where: string, found: number, present: number) {
    super(
      'DamagedState',
      `${where} cannot be read and was left untouched: it has format ${found}, and this Baton reads format ${present}. A newer release wrote it: run that release`,
    );
  }
}

/** Reads what Baton stored. `where` names it in errors. What cannot be read is never guessed at. */
export function decodeStored<T>(
  text: string,
  where: string,
  parse: (data: unknown) => T,
  migrations: Migration[] = [],
): T {
  const present = migrations.length + 1;
  try {
    const data: { format?: unknown } | null = JSON.parse(text);
    const found = data?.format;
    if (typeof found !== 'number' || !Number.isInteger(found) || found < 1)
      throw new Error(`it names no known format, and this Baton reads format ${present}`);
    if (found > present) throw new NewerFormat(where, found, present);
    return parse(migrations.slice(found - 1).reduce<unknown>((value, migrate) => migrate(value), data));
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

export function encodeStored(data: object, migrations: Migration[] = []): string {
  return JSON.stringify({ format: migrations.length + 1, ...data });
}

export function readStored<T>(
  path: string,
  parse: (data: unknown) => T,
  migrations?: Migration[],
): T | undefined {
  const text = readIfPresent(path);
  return text === undefined ? undefined : decodeStored(text, path, parse, migrations);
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
