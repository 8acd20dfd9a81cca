// The names of a cluster's entries for credentials. A terminator reads only these, so this file imports little.
import { listIfPresent } from '../system/files.ts';

export type Entry = 'credential' | 'revoked';

export const entryFile = (entry: Entry, id: string): string => `${entry}-${id}.json`;

export const isEntryFile = (file: string): boolean => /^(credential|revoked)-\w+\.json$/.test(file);

export function idsIn(dir: string, entry: Entry): string[] {
  const pattern = new RegExp(`^${entry}-(\\w+)\\.json$`);
  return listIfPresent(dir).flatMap((file) => pattern.exec(file)?.[1] ?? []);
}

/** An id is part of the serial number. A fingerprint would not do, since a holder can alter an ECDSA signature and keep it valid. */
export const idOfSerial = (serialNumber: string): string => serialNumber.slice(-16).toLowerCase();
