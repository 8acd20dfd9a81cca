// CoreDNS, under the names that kubeadm gives it, so that tools and guides for it apply.

import type { Network } from '../../../contract/network.ts';
import { coreDnsVersion, imageOf } from '../../../contract/network.ts';
import type { Kept } from './addon.ts';
import { grant, kept } from './addon.ts';

const corefile = (domain: string): string => `.:53 {
    errors
    health {
        lameduck 5s
    }
    ready
    kubernetes ${domain} in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
    prometheus :9153
    forward . /etc/resolv.conf
    cache 30
    loop
    reload
    loadbalance
}
`;

const labels = { 'k8s-app': 'kube-dns' };
const ports = [
  { name: 'dns', port: 53, protocol: 'UDP' },
  { name: 'dns-tcp', port: 53, protocol: 'TCP' },
  { name: 'metrics', port: 9153, protocol: 'TCP' },
];

function podSpec(image: string): object {
  const apart = { labelSelector: { matchLabels: labels }, topologyKey: 'kubernetes.io/hostname' };
  const container = {
    name: 'coredns',
    image,
    args: ['-conf', '/etc/coredns/Corefile'],
    ports: ports.map(({ port, ...rest }) => ({ ...rest, containerPort: port })),
    resources: { requests: { cpu: '100m', memory: '70Mi' } },
    livenessProbe: { httpGet: { path: '/health', port: 8080 }, timeoutSeconds: 5, failureThreshold: 5 },
    readinessProbe: { httpGet: { path: '/ready', port: 8181 }, periodSeconds: 2, timeoutSeconds: 2 },
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { add: ['NET_BIND_SERVICE'], drop: ['ALL'] },
    },
    volumeMounts: [{ name: 'config-volume', mountPath: '/etc/coredns', readOnly: true }],
  };
  return {
    serviceAccountName: 'coredns',
    priorityClassName: 'system-cluster-critical',
    // It forwards to the node's resolvers, not to itself.
    dnsPolicy: 'Default',
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    tolerations: [
      { key: 'CriticalAddonsOnly', operator: 'Exists' },
      { key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' },
    ],
    affinity: {
      podAntiAffinity: {
        preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: apart }],
      },
    },
    containers: [container],
    volumes: [{ name: 'config-volume', configMap: { name: 'coredns' } }],
  };
}

export function dnsAddon(network: Network, clusterIP: string): Kept[] {
  const verbs = ['list', 'watch'];
  const rules = [
    { apiGroups: [''], resources: ['endpoints', 'services', 'pods', 'namespaces'], verbs },
    { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs },
  ];
  const deployment = {
    selector: { matchLabels: labels },
    strategy: { rollingUpdate: { maxUnavailable: 1 } },
    template: { metadata: { labels }, spec: podSpec(imageOf(network, 'dns', coreDnsVersion)) },
  };
  return [
    kept('v1', 'ServiceAccount', 'coredns'),
    ...grant('baton:coredns', rules, [{ kind: 'ServiceAccount', name: 'coredns' }]),
    kept('v1', 'ConfigMap', 'coredns', {}, { data: { Corefile: corefile(network.dnsDomain) } }),
    kept('v1', 'Service', 'kube-dns', {
      metadata: {
        labels: { ...labels, 'kubernetes.io/cluster-service': 'true', 'kubernetes.io/name': 'CoreDNS' },
      },
      spec: { clusterIP, selector: labels, ports },
    }),
    kept(
      'apps/v1',
      'Deployment',
      'coredns',
      { metadata: { labels }, spec: deployment },
      { spec: { replicas: 2 } },
    ),
  ];
}
