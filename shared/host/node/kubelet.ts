import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { issue } from '../../control-plane/pki/certificates.ts';
import { portableYaml } from '../../kube/yaml.ts';
import { accessFiles } from '../access.ts';
import type { Layout } from '../layout.ts';
import { advertisedOf, type ClusterRecord } from '../record.ts';
import type { Bundle } from './bundle.ts';
import type { Node } from './input.ts';
import { servingNames } from './serving-names.ts';

const names = {
  config: 'kubelet.yaml',
  kubeconfig: 'kubelet.kubeconfig',
  clientCa: 'client-ca.crt',
  servingCertificate: 'serving.crt',
  servingKey: 'serving.key',
} as const;

/** A kubelet resolves these paths against the file's own directory. */
const configuration = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  authentication: {
    anonymous: { enabled: false },
    webhook: { enabled: true },
    x509: { clientCAFile: names.clientCa },
  },
  authorization: { mode: 'Webhook' },
  readOnlyPort: 0,
  tlsCertFile: names.servingCertificate,
  tlsPrivateKeyFile: names.servingKey,
  // Until a request is approved, the kubelet keeps to the certificate in its kubeconfig.
  rotateCertificates: true,
  clusterDomain: 'cluster.local',
};

const base64 = (text: string): string => Buffer.from(text).toString('base64');

function kubeconfig(
  record: ClusterRecord,
  ca: string,
  user: string,
  { certificate, key }: { certificate: string; key: string },
): object {
  const { name } = record;
  const server = `https://${advertisedOf(record)}`;
  return {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster: { server, 'certificate-authority-data': base64(ca) } }],
    users: [
      {
        name: user,
        user: { 'client-certificate-data': base64(certificate), 'client-key-data': base64(key) },
      },
    ],
    contexts: [{ name, context: { cluster: name, user } }],
    'current-context': name,
  };
}

export async function kubeletBundle(layout: Layout, record: ClusterRecord, node: Node): Promise<Bundle> {
  const pki = (file: string): string => layout.pki(record.name, file);
  const { hosts, warnings } = servingNames(record, node);
  const user = `system:node:${node.name}`;
  const subject = { commonName: user, group: 'system:nodes' };
  const client = await issue(pki('client-ca'), subject);
  const serving = await issue(pki('server-ca'), { ...subject, hosts });
  return {
    files: {
      [names.config]: portableYaml(configuration),
      [names.kubeconfig]: portableYaml(
        kubeconfig(record, readFileSync(pki(accessFiles.ca), 'utf8'), user, client),
      ),
      [names.clientCa]: readFileSync(pki('client-ca.crt'), 'utf8'),
      [names.servingCertificate]: serving.certificate,
      [names.servingKey]: serving.key,
    },
    command: [
      'kubelet',
      `--config=${names.config}`,
      `--kubeconfig=${names.kubeconfig}`,
      // A certificate that another cluster left in the default directory would win over the kubeconfig's.
      '--cert-dir=renewed',
      `--hostname-override=${node.name}`,
      ...(node.ip ? [`--node-ip=${node.ip}`] : []),
    ],
    expiresAt: new Date(new X509Certificate(client.certificate).validTo).toISOString(),
    // For this node alone, so that it can be taken back: a certificate cannot be revoked.
    allowRenewal: [
      ...['kubectl', 'create', 'clusterrolebinding', `baton:renew:${node.name}`],
      '--clusterrole=system:certificates.k8s.io:certificatesigningrequests:selfnodeclient',
      `--user=${user}`,
    ],
    warnings,
  };
}
