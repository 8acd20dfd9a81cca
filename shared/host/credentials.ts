// The credentials that a cluster has issued, and those that were revoked. Each entry is a file of its own in pki/,
// which never changes. So a command can add an entry without a lock, and a restore can only add entries.
import { X509Certificate } from 'node:crypto';
import { chownSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import {
  type Credential,
  credential,
  type ListedCredential,
  type Revocation,
  revocation,
} from '../contract/keys.ts';
import { readStored, writeStored } from '../system/stored.ts';
import { timestamp } from '../system/time.ts';
import { type Entry, entryFile, idOfSerial, idsIn } from './credential-files.ts';
import { setOf } from './keys.ts';
import type { Layout } from './layout.ts';
import { type ClusterRecord, type SlotConfig, slotOf } from './record.ts';
import { discard } from './removal.ts';

function entriesOf<T>(layout: Layout, cluster: string, entry: Entry, parse: (data: unknown) => T): T[] {
  return idsIn(layout.pki(cluster, ''), entry).flatMap(
    (id) => readStored(layout.pki(cluster, entryFile(entry, id)), parse) ?? [],
  );
}

const isUnexpired = ({ expiresAt }: { expiresAt: string }): boolean => Date.parse(expiresAt) > Date.now();

/** Enters a certificate. `ca` is the generation that has signed it. */
export function noteIssued(
  layout: Layout,
  record: ClusterRecord,
  pem: string,
  holder: Pick<Credential, 'user' | 'groups' | 'login' | 'requestedBy'>,
  ca = setOf(slotOf(record), 'ca').issuer,
): Credential {
  const { serialNumber, validTo, fingerprint256 } = new X509Certificate(pem);
  const entry = {
    id: idOfSerial(serialNumber),
    ...holder,
    issuedAt: timestamp(),
    expiresAt: timestamp(Date.parse(validTo)),
    ca,
    fingerprint: fingerprint256.replaceAll(':', '').toLowerCase(),
  };
  const path = layout.pki(record.name, entryFile('credential', entry.id));
  writeStored(path, entry);
  // Root may run a command on a host whose services have another account, and those must read the entry.
  const { uid, gid } = statSync(dirname(path));
  if (statSync(path).uid !== uid) chownSync(path, uid, gid);
  return entry;
}

export function noteRevoked(layout: Layout, cluster: string, entry: Revocation): void {
  writeStored(layout.pki(cluster, entryFile('revoked', entry.id)), entry);
}

export function revocationsOf(layout: Layout, cluster: string): Revocation[] {
  return entriesOf(layout, cluster, 'revoked', revocation.parse).filter(isUnexpired);
}

/** The revoked credentials that a server with these keys would accept, so that only the front keeps them out. */
export function stillAccepted(revoked: Revocation[], config: Pick<SlotConfig, 'keys'>): Revocation[] {
  return revoked.filter((each) => isUnexpired(each) && setOf(config, 'ca').accepted.includes(each.ca));
}

/** Those that have not expired, oldest first. */
export function credentialsOf(layout: Layout, record: ClusterRecord): ListedCredential[] {
  const { issuer, accepted } = setOf(slotOf(record), 'ca');
  const revokedAt = new Map(revocationsOf(layout, record.name).map((each) => [each.id, each.revokedAt]));
  function stateOf({ id, ca }: Credential): ListedCredential['state'] {
    if (revokedAt.has(id)) return 'revoked';
    if (!accepted.includes(ca)) return 'retired';
    return ca < issuer ? 'oldCa' : 'valid';
  }
  return entriesOf(layout, record.name, 'credential', credential.parse)
    .filter(isUnexpired)
    .sort((a, b) => a.issuedAt.localeCompare(b.issuedAt))
    .map((each) => ({ ...each, state: stateOf(each), revokedAt: revokedAt.get(each.id) }));
}

/** An entry stays for a while past its expiry, so that a clock which was ahead cannot undo a revocation. */
const keptExpiredMs = 30 * 24 * 3.6e6;

export function forgetExpired(layout: Layout, cluster: string): void {
  const dated = credential.pick({ id: true, expiresAt: true });
  for (const entry of ['credential', 'revoked'] as const)
    for (const { id, expiresAt } of entriesOf(layout, cluster, entry, dated.parse))
      if (Date.parse(expiresAt) + keptExpiredMs < Date.now())
        discard(layout.pki(cluster, entryFile(entry, id)));
}
