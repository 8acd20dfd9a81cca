import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { accessFiles } from '../../../host/access.ts';
import { caNames } from '../../../host/keys.ts';
import { type CaDigests, frontAddress } from '../../../host/record.ts';
import { discard } from '../../../host/removal.ts';
import { BatonError } from '../../../system/errors.ts';
import { readIfPresent, replaceFile } from '../../../system/files.ts';
import type { Slot } from '../../members/slot.ts';
import { renewAdmin } from '../../pki/credentials.ts';
import { digestOfCertificates, titles } from '../../pki/same-cas.ts';
import { dataDir, ownKubeconfig } from './flags.ts';

const hasCas = (slot: Slot): boolean => existsSync(slot.pki(accessFiles.admin));

/**
 * k3s rebuilds these from the store. Kept, they could be "newer than datastore", which is fatal,
 * and their kubeconfigs would still name the ports of an earlier start.
 */
export async function resetCredentials(slot: Slot): Promise<void> {
  for (const dir of ['tls', 'cred']) discard(join(dataDir(slot), 'server', dir));
  if (hasCas(slot)) await renewAdmin(slot);
}

/** Takes the CAs from a cluster's first server. Every later one must have the same. */
export async function matchCas(slot: Slot): Promise<void> {
  const own = (file: string): string => join(dataDir(slot), 'server', 'tls', file);
  if (!hasCas(slot)) {
    for (const file of Object.values(caNames).flatMap((name) => [`${name}.crt`, `${name}.key`])) {
      replaceFile(slot.pki(file), readFileSync(own(file), 'utf8'));
    }
    await renewAdmin(slot);
  }
  for (const [key, name] of Object.entries(caNames) as [keyof CaDigests, string][]) {
    const [found, expected] = [own(`${name}.crt`), slot.pki(`${name}.crt`)].map((path) =>
      digestOfCertificates(path),
    );
    if (found === expected) continue;
    throw new BatonError(
      'CaMismatch',
      `the ${titles[key]} of slot ${slot.name} (${found}) differs from the cluster's (${expected}): has the store been emptied?`,
    );
  }
}

/** The kubeconfig that k3s writes names its slot's port, and would die with the slot. */
export function pointAtFront(slot: Slot): void {
  const { host, port } = frontAddress(slot);
  const written = readIfPresent(ownKubeconfig(slot));
  const pointed = written?.replace(/(server"?: *"?)https:[^\s"]+/, `$1https://${host}:${port}`);
  if (pointed && pointed !== written) replaceFile(ownKubeconfig(slot), pointed);
}
