import { existsSync } from 'node:fs';
import { accessFiles } from '../../host/access.ts';
import { caNames } from '../../host/keys.ts';
import { frontAddress } from '../../host/record.ts';
import { kubeconfigOf } from '../../kube/kubeconfig.ts';
import { portableYaml } from '../../kube/yaml.ts';
import { replaceFile } from '../../system/files.ts';
import type { Slot } from '../members/slot.ts';
import { ensureCa, issue, type Subject } from './certificates.ts';
import { newServiceAccountKey } from './service-accounts.ts';

export const serviceAccountKeyFile = 'service-account.key';

export async function initialiseCredentials(slot: Slot): Promise<void> {
  for (const name of Object.values(caNames))
    await ensureCa(slot.pki(name), `${slot.record.name.slice(0, 40)} ${name}`);
  if (existsSync(slot.pki(serviceAccountKeyFile))) return;
  replaceFile(slot.pki(serviceAccountKeyFile), await newServiceAccountKey());
}

/** Writes a self-contained kubeconfig with a new certificate, and returns that certificate with its key. */
export async function writeKubeconfig(
  slot: Slot,
  path: string,
  subject: Subject,
  { host, port }: { host: string; port: number },
): Promise<string> {
  const { pem, ...login } = await issue(slot.issuer(caNames.client), subject);
  const { name: cluster } = slot.record;
  const server = { server: `https://${host}:${port}`, serverCa: slot.trust(caNames.server) };
  const config = kubeconfigOf({ cluster, ...server, user: `${subject.commonName}@${cluster}`, ...login });
  replaceFile(path, portableYaml(config));
  return pem;
}

export async function renewAdmin(slot: Slot): Promise<void> {
  const admin = { commonName: 'baton-admin', group: 'system:masters' };
  replaceFile(
    slot.pki(accessFiles.admin),
    await writeKubeconfig(slot, slot.pki(accessFiles.kubeconfig), admin, frontAddress(slot.record)),
  );
}
