// What `kubeadm join` and `kubeadm upgrade node` read, and the rights that they need.

import type { V1PolicyRule } from '@kubernetes/client-node';
import type { ClusterSpec } from '../../../contract/cluster.ts';
import { frontAt, replicasIn } from '../../../contract/lineup.ts';
import {
  dnsAddress,
  dnsDomainOf,
  networkOf,
  podRange,
  serviceRange,
} from '../../../contract/network-rules.ts';
import { nodesGroup } from '../../../contract/nodes.ts';
import { caNames, lastingTrustOf } from '../../../host/keys.ts';
import type { Layout } from '../../../host/layout.ts';
import type { ClusterRecord } from '../../../host/record.ts';
import { actsAs, entranceOf, isReplicated, slotOf } from '../../../host/record.ts';
import { portableYaml } from '../../../kube/yaml.ts';
import type { Kept } from './addon.ts';
import { binding, grant, kept } from './addon.ts';

export const joiningGroup = 'system:bootstrappers:kubeadm:default-node-token';
export const clusterInfoPath = '/api/v1/namespaces/kube-public/configmaps/cluster-info';

const csrRole = (what: string): string => `system:certificates.k8s.io:certificatesigningrequests:${what}`;
const nodes = { kind: 'Group', name: nodesGroup } as const;
const joiners = { kind: 'Group', name: joiningGroup } as const;

/** With it, the controller-manager approves a node's request for a new certificate in its own name. */
export const renewalAddon = (): Kept[] => [binding('baton:renew-nodes', csrRole('selfnodeclient'), nodes)];

/** Where every node is sent. All replicas name the same address. */
export function nodesEntrance(record: ClusterRecord): string {
  const { spec } = slotOf(record);
  const [first] = isReplicated(record) ? replicasIn(record.replica?.lineup, 'serving') : [];
  return first && !spec.address ? frontAt(first) : entranceOf(record, spec);
}

/** kubeadm gives a kubelet one file by which to know both the server and the server's own client certificate. */
export function nodesTrust(layout: Layout, record: ClusterRecord): string {
  const cas = [caNames.server, caNames.client].map(
    (name) => `${lastingTrustOf(layout, record, name).trim()}\n`,
  );
  return [...new Set(cas)].join('');
}

/** What a kubelet must be told of the cluster's DNS. */
export const dnsSettings = (spec: ClusterSpec): object => ({
  clusterDomain: dnsDomainOf(spec),
  ...(spec.network && { clusterDNS: [dnsAddress(spec)] }),
});

export const kubeletAccess = (clientCAFile: string): object => ({
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  authentication: { anonymous: { enabled: false }, webhook: { enabled: true }, x509: { clientCAFile } },
  authorization: { mode: 'Webhook' },
  readOnlyPort: 0,
  rotateCertificates: true,
});

/** The first object of `kubeadmAddon`, which shows whether that is installed. */
export const joinRequest = (): Kept => binding('baton:join-request', 'system:node-bootstrapper', joiners);

export function kubeadmAddon(layout: Layout, record: ClusterRecord): Kept[] {
  const config = slotOf(record);
  const { spec } = config;
  const entrance = nodesEntrance(record);
  const cluster = {
    server: `https://${entrance}`,
    'certificate-authority-data': btoa(nodesTrust(layout, record)),
  };
  const kubeconfig = portableYaml({ apiVersion: 'v1', kind: 'Config', clusters: [{ name: '', cluster }] });
  const ClusterConfiguration = portableYaml({
    apiVersion: 'kubeadm.k8s.io/v1beta4',
    kind: 'ClusterConfiguration',
    clusterName: record.name,
    kubernetesVersion: actsAs(config),
    controlPlaneEndpoint: entrance,
    imageRepository: networkOf(spec)?.imageRepository,
    networking: {
      dnsDomain: dnsDomainOf(spec),
      serviceSubnet: serviceRange(spec),
      podSubnet: podRange(spec),
    },
  });
  const kubelet = portableYaml({
    ...kubeletAccess('/etc/kubernetes/pki/ca.crt'),
    ...dnsSettings(spec),
    serverTLSBootstrap: true,
    cgroupDriver: 'systemd',
    staticPodPath: '/etc/kubernetes/manifests',
  });
  const reading = (resource: string, ...resourceNames: string[]): V1PolicyRule[] => [
    {
      apiGroups: [''],
      resources: [resource],
      verbs: ['get'],
      ...(resourceNames.length > 0 && { resourceNames }),
    },
  ];
  const anybody = { kind: 'User', name: 'system:anonymous' } as const;
  return [
    joinRequest(),
    binding('baton:join-approve', csrRole('nodeclient'), joiners),
    // kubeadm refuses the name of a node that is Ready.
    ...grant('baton:join', reading('nodes'), [joiners]),
    ...grant(
      'baton:join',
      reading('configmaps', 'kubeadm-config', 'kubelet-config', 'kube-proxy'),
      [joiners, nodes],
      'kube-system',
    ),
    ...grant('baton:join', reading('configmaps', 'cluster-info'), [anybody], 'kube-public'),
    kept('v1', 'ConfigMap', 'kubeadm-config', {}, { data: { ClusterConfiguration } }),
    kept('v1', 'ConfigMap', 'kubelet-config', {}, { data: { kubelet } }),
    kept('v1', 'ConfigMap', 'cluster-info', { metadata: { namespace: 'kube-public' }, data: { kubeconfig } }),
  ];
}
