import { metricsServer } from '../../support/upstream.ts';
import { account, grant, pod, service } from '../objects.ts';

const name = 'metrics-server';
const image = `localhost/${name}:test`;

export const metricsServerImage = {
  names: [image],
  programs: { '/metrics-server': metricsServer.program },
  config: { Entrypoint: ['/metrics-server'], User: '65534' },
};

/** Without --kubelet-insecure-tls, it verifies each kubelet's certificate against the cluster's CA. */
const args = [
  '--cert-dir=/tmp',
  '--secure-port=8443',
  '--kubelet-preferred-address-types=InternalIP',
  '--metric-resolution=15s',
];

/** The objects that run the real metrics-server on a node, and serve its API. */
export const metricsServerOn = (node) => [
  ...account(name, [
    { apiGroups: [''], resources: ['nodes/metrics'], verbs: ['get'] },
    { apiGroups: [''], resources: ['nodes', 'pods'], verbs: ['get', 'list', 'watch'] },
  ]),
  grant(name, 'ClusterRole', 'system:auth-delegator'),
  grant(name, 'Role', 'extension-apiserver-authentication-reader', 'kube-system'),
  pod(name, node, { image, args }, { serviceAccountName: name }),
  service(name, 443, 8443),
  {
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: { name: 'v1beta1.metrics.k8s.io' },
    spec: {
      group: 'metrics.k8s.io',
      version: 'v1beta1',
      service: { namespace: 'default', name },
      // metrics-server makes its own serving certificate.
      insecureSkipTLSVerify: true,
      groupPriorityMinimum: 100,
      versionPriority: 100,
    },
  },
];
