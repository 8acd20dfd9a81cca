// Konnectivity's agents. Each host of the cluster has a tunnel server of its own, and so a DaemonSet of its own.

import type { Seat } from '../../../contract/lineup.ts';
import type { Network } from '../../../contract/network.ts';
import { imageOf } from '../../../contract/network.ts';
import { commandLine } from '../../distributions/command-line.ts';
import { tunnelNames } from '../tunnel/names.ts';
import type { Kept } from './addon.ts';
import { binding, kept, managedBy, onEveryNode } from './addon.ts';

const name = 'konnectivity-agent';
export const agentSelector = `k8s-app=${name},${managedBy.label}=${managedBy.value}`;
export const agentHostLabel = 'baton/host';

export const agentAccess = (): Kept[] => [
  kept('v1', 'ServiceAccount', tunnelNames.agent),
  binding('baton:konnectivity-server', 'system:auth-delegator', { kind: 'User', name: tunnelNames.server }),
];

export function agentsFor(
  network: Network,
  version: string,
  { host, address }: Pick<Seat, 'host' | 'address'>,
): Kept {
  const labels = { 'k8s-app': name, [agentHostLabel]: host };
  // The agents for several hosts share the node's network, so each listens on a loopback address of its own.
  const own = address.replace(/^\d+/, '127');
  const tokens = '/var/run/secrets/tokens';
  const container = {
    name,
    image: imageOf(network, 'tunnel', version),
    command: ['/proxy-agent'],
    args: commandLine({
      'proxy-server-host': address,
      'proxy-server-port': network.tunnelPort,
      'ca-cert': '/var/run/secrets/kubernetes.io/serviceaccount/ca.crt',
      'enable-tls-certificate-reload': true,
      'service-account-token-path': `${tokens}/token`,
      'agent-identifiers': 'host=$(NODE_NAME)&host=$(NODE_IP)',
      'health-server-host': own,
      'admin-bind-address': own,
      // By default it logs a line each second.
      v: 2,
      'sync-interval-cap': '3s',
      // A NAT forgets a silent connection, and the server allows no shorter time.
      'keepalive-time': '40s',
    }),
    env: [
      { name: 'NODE_NAME', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
      { name: 'NODE_IP', valueFrom: { fieldRef: { fieldPath: 'status.hostIP' } } },
    ],
    resources: { requests: { cpu: '10m', memory: '30Mi' } },
    livenessProbe: { httpGet: { host: own, port: 8093, path: '/healthz' }, timeoutSeconds: 5 },
    readinessProbe: {
      httpGet: { host: own, port: 8093, path: '/readyz' },
      periodSeconds: 2,
      timeoutSeconds: 2,
    },
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      runAsNonRoot: true,
      runAsUser: 65_534,
      capabilities: { drop: ['ALL'] },
    },
    volumeMounts: [{ name: 'token', mountPath: tokens, readOnly: true }],
  };
  const token = { serviceAccountToken: { path: 'token', audience: tunnelNames.server } };
  const spec = {
    ...onEveryNode,
    serviceAccountName: tunnelNames.agent,
    containers: [container],
    volumes: [{ name: 'token', projected: { sources: [token] } }],
  };
  return kept('apps/v1', 'DaemonSet', `${name}-${host}`, {
    metadata: { labels },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  });
}
