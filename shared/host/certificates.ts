import { X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import type { Expiry } from '../contract/status.ts';
import { listIfPresent, readIfPresent } from '../system/files.ts';
import { timestamp } from '../system/time.ts';
import { accessFiles } from './access.ts';
import type { Layout } from './layout.ts';
import type { ClusterRecord } from './record.ts';

/** How long before their expiry a roll is started for them. */
export const renewBeforeMs = 30 * 24 * 3.6e6;

export function certificatesIn(path: string | undefined): X509Certificate[] {
  const pems = (path ? readIfPresent(path) : undefined)?.match(
    /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g,
  );
  return (pems ?? []).map((pem) => new X509Certificate(pem));
}

function firstExpiry(paths: string[]): string | undefined {
  const ends = paths.flatMap((path) => {
    try {
      return certificatesIn(path)
        .slice(0, 1)
        .map(({ validTo }) => timestamp(Date.parse(validTo)));
    } catch {
      // The member that needs it says what is wrong with it.
      return [];
    }
  });
  return ends.sort()[0];
}

export function expiryOf(layout: Layout, { name, activeSlot, members }: ClusterRecord): Expiry {
  const filesIn = (dir: string, ending: string): string[] =>
    listIfPresent(dir)
      .filter((file) => file.endsWith(ending))
      .map((file) => join(dir, file));
  // A member that has left the stack leaves its files behind.
  const inUse = filesIn(layout.slot(name, activeSlot), '.pem').filter((path) =>
    members.some(({ args }) => args.some((arg) => arg.endsWith(path))),
  );
  return {
    expireAt: firstExpiry([...inUse, layout.pki(name, accessFiles.admin)]),
    authoritiesExpireAt: firstExpiry(filesIn(layout.pki(name, ''), '-ca.crt')),
  };
}
