import { generateKeyPair } from 'node:crypto';
import { existsSync } from 'node:fs';
import { promisify } from 'node:util';
import { frontAddress } from '../../../../shared/host/record.ts';
import { accessFiles } from '../../../../shared/kube/access.ts';
import { portableYaml } from '../../../../shared/kube/yaml.ts';
import { replaceFile } from '../../../../shared/system/files.ts';
import type { Site } from '../../members/member.ts';
import { ensureAuthority, issue, type Subject } from '../../pki.ts';

export const authorities = {
  server: 'server-ca',
  client: 'client-ca',
  requestHeader: 'request-header-ca',
} as const;

export const serviceAccountKeyFile = 'service-account.key';

export async function initialiseCredentials(site: Site): Promise<void> {
  for (const name of Object.values(authorities))
    await ensureAuthority(site.pki(name), `${site.record.name.slice(0, 40)} ${name}`);
  if (existsSync(site.pki(serviceAccountKeyFile))) return;
  // RSA, because some of those who verify service account tokens know nothing else.
  const { privateKey } = await promisify(generateKeyPair)('rsa', { modulusLength: 2048 });
  replaceFile(
    site.pki(serviceAccountKeyFile),
    privateKey.export({ type: 'pkcs1', format: 'pem' }).toString(),
  );
}

/** Writes a self-contained kubeconfig with a new certificate, and returns that certificate with its key. */
export async function writeKubeconfig(
  site: Site,
  path: string,
  subject: Subject,
  { host, port }: { host: string; port: number },
): Promise<string> {
  const { certificate, key, pem } = await issue(site.pki(authorities.client), subject);
  const base64 = (text: string): string => Buffer.from(text).toString('base64');
  const { name } = site.record;
  const user = `${subject.commonName}@${name}`;
  const cluster = {
    server: `https://${host}:${port}`,
    'certificate-authority-data': base64(site.readPki(accessFiles.ca)),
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

export async function renewAdmin(site: Site): Promise<void> {
  const admin = { commonName: 'baton-admin', group: 'system:masters' };
  replaceFile(
    site.pki(accessFiles.admin),
    await writeKubeconfig(site, site.pki(accessFiles.kubeconfig), admin, frontAddress(site.record)),
  );
}
