import { createHash, X509Certificate } from 'node:crypto';
import type { V1Secret } from '@kubernetes/client-node';
import type { Api } from '../../kube/api.ts';
import { createBootstrapToken, tokenSecrets } from './bootstrap-token.ts';

const labels = { 'app.kubernetes.io/managed-by': 'baton', 'app.kubernetes.io/name': 'k3s-agent-token' };

function rootOf(certificate: X509Certificate, others: X509Certificate[]): X509Certificate | undefined {
  for (const issuer of others.filter((each) => certificate.verify(each.publicKey))) {
    const rest = others.filter((each) => each !== issuer);
    const root = issuer.checkIssued(issuer) ? issuer : rootOf(issuer, rest);
    if (root) return root;
  }
  return undefined;
}

/**
 * A token in k3s's secure form, with which an agent checks the server before it sends the credentials.
 * k3s hashes a CA's file as it is, unless that holds a chain: then it hashes the chain's root.
 */
export function secureToken(ca: string, credentials: string): string {
  const [first, ...others] = (
    ca.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []
  ).map((pem) => new X509Certificate(pem));
  const hashed = (first && rootOf(first, others)?.raw) ?? ca;
  return `K10${createHash('sha256').update(hashed).digest('hex')}::${credentials}`;
}

/** The cluster's bootstrap token for agents, which k3s accepts beside their password. It is made if there is none. */
export async function bootstrapToken(api: Api): Promise<string> {
  const selector = Object.entries(labels).map((pair) => pair.join('='));
  const { items } = await api.list<V1Secret>(`${tokenSecrets}?labelSelector=${selector.join()}`);
  const data = items[0]?.data;
  if (data) return ['token-id', 'token-secret'].map((key) => atob(data[key] ?? '')).join('.');
  const description = 'Handed to agents by baton node-config';
  return (await createBootstrapToken(api, labels, { description })).token;
}
