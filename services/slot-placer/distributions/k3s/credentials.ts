import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { BatonError } from '../../../../shared/errors.ts';
import { type Authorities, frontAddress } from '../../../../shared/host/record.ts';
import { discard } from '../../../../shared/host/removal.ts';
import { accessFiles } from '../../../../shared/kube/access.ts';
import { readIfPresent, replaceFile } from '../../../../shared/system/files.ts';
import type { Site } from '../../members/member.ts';
import { digestOfCertificates, titles } from '../kubernetes/authorities.ts';
import { authorities, renewAdmin } from '../kubernetes/credentials.ts';
import { dataDir, ownKubeconfig } from './flags.ts';

const hasAuthorities = (site: Site): boolean => existsSync(site.pki(accessFiles.admin));

/**
 * k3s rebuilds these from the store. Kept, they could be "newer than datastore", which is fatal,
 * and their kubeconfigs would still name the ports of an earlier start.
 */
export async function resetCredentials(site: Site): Promise<void> {
  for (const dir of ['tls', 'cred']) discard(join(dataDir(site), 'server', dir));
  if (hasAuthorities(site)) await renewAdmin(site);
}

/** Takes the CAs from a cluster's first server. Every later one must have the same. */
export async function matchAuthorities(site: Site): Promise<void> {
  const own = (file: string): string => join(dataDir(site), 'server', 'tls', file);
  if (!hasAuthorities(site)) {
    for (const file of Object.values(authorities).flatMap((name) => [`${name}.crt`, `${name}.key`])) {
      replaceFile(site.pki(file), readFileSync(own(file), 'utf8'));
    }
    await renewAdmin(site);
  }
  for (const [key, name] of Object.entries(authorities) as [keyof Authorities, string][]) {
    const [found, expected] = [own(`${name}.crt`), site.pki(`${name}.crt`)].map((path) =>
      digestOfCertificates(path),
    );
    if (found === expected) continue;
    throw new BatonError(
      'CaMismatch',
      `the ${titles[key]} of slot ${site.slot} (${found}) differs from the cluster's (${expected}): has the store been emptied?`,
    );
  }
}

/** The kubeconfig that k3s writes names its slot's port, and would die with the slot. */
export function pointAtFront(site: Site): void {
  const { host, port } = frontAddress(site.record);
  const written = readIfPresent(ownKubeconfig(site));
  const pointed = written?.replace(/(server"?: *"?)https:[^\s"]+/, `$1https://${host}:${port}`);
  if (pointed && pointed !== written) replaceFile(ownKubeconfig(site), pointed);
}
