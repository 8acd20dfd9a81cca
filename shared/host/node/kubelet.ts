import type { ClusterSpec } from '../../contract/cluster.ts';
import { stackOf } from '../../contract/cluster.ts';
import { nodePrefix, nodesGroup } from '../../contract/nodes.ts';
import { dnsSettings, kubeletAccess } from '../../control-plane/addons/inside/kubeadm.ts';
import { issue } from '../../control-plane/pki/certificates.ts';
import { kubeconfigOf } from '../../kube/kubeconfig.ts';
import { portableYaml } from '../../kube/yaml.ts';
import { userName } from '../../system/caller.ts';
import { BatonError } from '../../system/errors.ts';
import { noteIssued } from '../credentials.ts';
import { caNames, issuerOf, lastingTrustOf } from '../keys.ts';
import { verifiesKubelets } from '../kubelet-trust.ts';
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

/** A kubelet asks for a certificate only for its name and its one address, and only upstream's clusters answer it. */
function servesByRequest(spec: ClusterSpec, { name, ip, addresses }: Node): boolean {
  const isAnswered = spec.distribution === 'kubernetes' && stackOf(spec).includes('controllerManager');
  return isAnswered && addresses.every((each) => each === ip || each === name);
}

export async function kubeletBundle(layout: Layout, record: ClusterRecord, node: Node): Promise<Bundle> {
  const { hosts, warnings } = servingNames(record, node);
  const user = `${nodePrefix}${node.name}`;
  const subject = { commonName: user, group: nodesGroup };
  const client = await issue(issuerOf(layout, record, caNames.client), subject);
  const { spec } = slotOf(record);
  // Only an admin can vouch for a name that the server has too.
  const serving =
    servesByRequest(spec, node) && warnings.length === 0
      ? undefined
      : await issue(issuerOf(layout, record, caNames.server), { ...subject, hosts });
  // A kubelet resolves these paths against the file's own directory.
  const configuration = {
    ...kubeletAccess(names.clientCa),
    ...dnsSettings(spec),
    ...(serving
      ? { tlsCertFile: names.servingCertificate, tlsPrivateKeyFile: names.servingKey }
      : { serverTLSBootstrap: true }),
  };
  if (serving && !node.ip && verifiesKubelets(layout, record))
    throw new BatonError(
      'BadRequest',
      `--address: name the node's IP address too, since the server of ${record.name} checks it against the kubelet's certificate`,
    );
  if (serving)
    warnings.push('this serving certificate does not renew itself: run this command again within a year');
  const holder = { user, groups: [subject.group], requestedBy: userName() };
  const { expiresAt, id } = noteIssued(layout, record, client.certificate, holder);
  const server = {
    server: `https://${entranceOf(record, spec)}`,
    serverCa: lastingTrustOf(layout, record, caNames.server),
  };
  return {
    files: {
      [names.config]: portableYaml(configuration),
      [names.kubeconfig]: portableYaml(kubeconfigOf({ cluster: record.name, ...server, user, ...client })),
      [names.clientCa]: lastingTrustOf(layout, record, caNames.client),
      ...(serving && { [names.servingCertificate]: serving.certificate, [names.servingKey]: serving.key }),
    },
    command: [
      'kubelet',
      `--config=${names.config}`,
      `--kubeconfig=${names.kubeconfig}`,
      // A certificate that the kubelet renewed under earlier files would win over the kubeconfig's, even if it is revoked.
      `--cert-dir=renewed-${id}`,
      `--hostname-override=${node.name}`,
      ...(node.ip ? [`--node-ip=${node.ip}`] : []),
    ],
    expiresAt,
    warnings,
  };
}
