import { issue } from '../../control-plane/pki/certificates.ts';
import { kubeconfigOf } from '../../kube/kubeconfig.ts';
import { portableYaml } from '../../kube/yaml.ts';
import { userName } from '../../system/caller.ts';
import { noteIssued } from '../credentials.ts';
import { caNames, issuerOf, lastingTrustOf, stemOf } from '../keys.ts';
import type { Layout } from '../layout.ts';
import { type ClusterRecord, entranceOf, slotOf } from '../record.ts';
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

export async function kubeletBundle(layout: Layout, record: ClusterRecord, node: Node): Promise<Bundle> {
  const { hosts, warnings } = servingNames(record, node);
  const user = `system:node:${node.name}`;
  const subject = { commonName: user, group: 'system:nodes' };
  const client = await issue(issuerOf(layout, record, caNames.client), subject);
  const serving = await issue(issuerOf(layout, record, caNames.server), { ...subject, hosts });
  const holder = { user, groups: [subject.group], requestedBy: userName() };
  const { expiresAt, ca } = noteIssued(layout, record, client.certificate, holder);
  const server = {
    server: `https://${entranceOf(record, slotOf(record).spec)}`,
    serverCa: lastingTrustOf(layout, record, caNames.server),
  };
  return {
    files: {
      [names.config]: portableYaml(configuration),
      [names.kubeconfig]: portableYaml(kubeconfigOf({ cluster: record.name, ...server, user, ...client })),
      [names.clientCa]: lastingTrustOf(layout, record, caNames.client),
      [names.servingCertificate]: serving.certificate,
      [names.servingKey]: serving.key,
    },
    command: [
      'kubelet',
      `--config=${names.config}`,
      `--kubeconfig=${names.kubeconfig}`,
      // A certificate that another cluster or an earlier CA left in this directory would win over the kubeconfig's.
      `--cert-dir=${stemOf('renewed', ca)}`,
      `--hostname-override=${node.name}`,
      ...(node.ip ? [`--node-ip=${node.ip}`] : []),
    ],
    expiresAt,
    // For this node alone, so that it can be taken back: Baton cannot revoke a renewed certificate.
    allowRenewal: [
      ...['kubectl', 'create', 'clusterrolebinding', `baton:renew:${node.name}`],
      '--clusterrole=system:certificates.k8s.io:certificatesigningrequests:selfnodeclient',
      `--user=${user}`,
    ],
    warnings,
  };
}
