import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Expiry } from '../contract/status.ts';
import { digestOf } from '../system/digest.ts';
import { listIfPresent } from '../system/files.ts';
import { certificatesIn } from '../system/pem.ts';
import { timestamp } from '../system/time.ts';
import { accessFiles } from './access.ts';
import { caNames, generationIn, issuerOf } from './keys.ts';
import type { Layout } from './layout.ts';
import type { ClusterRecord } from './record.ts';

/** How long before their expiry a roll is started for them. */
export const renewBeforeMs = 30 * 24 * 3.6e6;

/** By path. Each status asks for a dozen certificates of a cluster, and OpenSSL is slow to parse one. */
const ends = new Map<string, { digest: string; at: string | undefined }>();

function endOf(path: string): string | undefined {
  try {
    const digest = digestOf(readFileSync(path));
    if (ends.get(path)?.digest !== digest) {
      const [first] = certificatesIn(path);
      ends.set(path, { digest, at: first && timestamp(Date.parse(first.validTo)) });
    }
    return ends.get(path)?.at;
  } catch {
    // The member that needs it says what is wrong with it.
    return undefined;
  }
}

function firstExpiry(paths: string[]): string | undefined {
  return paths.flatMap((path) => endOf(path) ?? []).sort()[0];
}

/** Every node and kubeconfig must be renewed before a CA ends, and what it issues in its last year ends early. */
const rotateBeforeMs = 365 * 24 * 3.6e6;

function warningOf(
  { name, slots, activeSlot }: ClusterRecord,
  expireAt: string | undefined,
): string | undefined {
  if (!(Date.parse(expireAt ?? '') - Date.now() < rotateBeforeMs)) return undefined;
  const distribution = slots[activeSlot]?.spec.distribution;
  const remedy =
    distribution === 'kubernetes'
      ? `replace it before then, with \`baton rotate ${name} ca\``
      : `\`baton rotate\` cannot replace it for ${distribution}, so move to a new cluster before then`;
  return `a CA of ${name} expires at ${expireAt}: ${remedy}`;
}

export function expiryOf(layout: Layout, record: ClusterRecord): Expiry {
  const { name, activeSlot, members } = record;
  const filesIn = (dir: string, ending: string): string[] =>
    listIfPresent(dir)
      .filter((file) => file.endsWith(ending))
      .map((file) => join(dir, file));
  // A member that has left the stack leaves its files behind.
  const inUse = filesIn(layout.slot(name, activeSlot), '.pem').filter((path) =>
    members.some(({ args }) => args.some((arg) => arg.endsWith(path))),
  );
  const issuers = Object.values(caNames).map((ca) => `${issuerOf(layout, record, ca)}.crt`);
  const others = filesIn(layout.pki(name, ''), '-ca.crt').filter((path) => !generationIn(basename(path)));
  return {
    expireAt: firstExpiry([...inUse, layout.pki(name, accessFiles.admin)]),
    authoritiesExpireAt: firstExpiry([...issuers, ...others]),
    warning: warningOf(record, firstExpiry(issuers)),
  };
}
