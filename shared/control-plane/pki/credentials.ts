import { generateKeyPair } from 'node:crypto';
import { existsSync } from 'node:fs';
import { promisify } from 'node:util';
import { accessFiles } from '../../host/access.ts';
import { frontAddress } from '../../host/record.ts';
import { portableYaml } from '../../kube/yaml.ts';
import { replaceFile } from '../../system/files.ts';
import type { Slot } from '../members/slot.ts';
import { ensureCa, issue, type Subject } from './certificates.ts';

export const caNames = {
  server: 'server-ca',
  client: 'client-ca',
  requestHeader: 'request-header-ca',
} as const;

export const serviceAccountKeyFile = 'service-account.key';

export async function initialiseCredentials(slot: Slot): Promise<void> {
  for (const name of Object.values(caNames))
    await ensureCa(slot.pki(name), `${slot.record.name.slice(0, 40)} ${name}`);
  if (existsSync(slot.pki(serviceAccountKeyFile))) return;
  // RSA, because some of those who verify service account tokens know nothing else.
  const { privateKey } = await promisify(generateKeyPair)('rsa', { modulusLength: 2048 });
  replaceFile(
    slot.pki(serviceAccountKeyFile),
    privateKey.export({ type: 'pkcs1', format: 'pem' }).toString(),
  );
}

/** Writes a self-contained kubeconfig with a new certificate, and returns that certificate with its key. */
export async function writeKubeconfig(
  slot: Slot,
  path: string,
  subject: Subject,
  { host, port }: { host: string; port: number },
): Promise<string> {
  const { certificate, key, pem } = await issue(slot.pki(caNames.client), subject);
  const base64 = (text: string): string => Buffer.from(text).toString('base64');
  const { name } = slot.record;
  const user = `${subject.commonName}@${name}`;
  const cluster = {
    server: `https://${host}:${port}`,
    'certificate-authority-data': base64(slot.readPki(accessFiles.ca)),
  };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster }],
    users: [
      {
        name: user,
        user: { 'client-certificate-data': base64(certificate), 'client-key-data': base64(key) },
      },
    ],
    contexts: [{ name, context: { cluster: name, user } }],
    'current-context': name,
  };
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
