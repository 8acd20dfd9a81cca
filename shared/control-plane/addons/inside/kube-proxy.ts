// kube-proxy, under the names and paths that kubeadm gives it.

import type { V1DaemonSet } from '@kubernetes/client-node';
import type { Network } from '../../../contract/network.ts';
import { imageOf } from '../../../contract/network.ts';
import { tryParseVersion } from '../../../contract/version.ts';
import type { Api } from '../../../kube/api.ts';
import { objectPath } from '../../../kube/objects.ts';
import { portableYaml } from '../../../kube/yaml.ts';
import type { Kept } from './addon.ts';
import { binding, kept, onEveryNode } from './addon.ts';

const name = 'kube-proxy';
const labels = { 'k8s-app': name };
const configDir = '/var/lib/kube-proxy';
const accountDir = '/var/run/secrets/kubernetes.io/serviceaccount';
const versionLabel = 'app.kubernetes.io/version';

/** It cannot use the `kubernetes` Service, which works only once it runs. */
const kubeconfigFor = (server: string): string =>
  portableYaml({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'default', cluster: { server, 'certificate-authority': `${accountDir}/ca.crt` } }],
    users: [{ name: 'default', user: { tokenFile: `${accountDir}/token` } }],
    contexts: [{ name: 'default', context: { cluster: 'default', user: 'default' } }],
    'current-context': 'default',
  });

const configFor = ({ podCidr }: Network): string =>
  portableYaml({
    apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
    kind: 'KubeProxyConfiguration',
    clientConnection: { kubeconfig: `${configDir}/kubeconfig.conf` },
    clusterCIDR: podCidr,
  });

function podSpec(image: string): object {
  const container = {
    name,
    image,
    command: [
      `/usr/local/bin/${name}`,
      `--config=${configDir}/config.conf`,
      '--hostname-override=$(NODE_NAME)',
    ],
    env: [{ name: 'NODE_NAME', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } }],
    securityContext: { privileged: true },
    volumeMounts: [
      { name, mountPath: configDir },
      { name: 'xtables-lock', mountPath: '/run/xtables.lock' },
      { name: 'lib-modules', mountPath: '/lib/modules', readOnly: true },
    ],
  };
  return {
    ...onEveryNode,
    serviceAccountName: name,
    containers: [container],
    volumes: [
      { name, configMap: { name } },
      { name: 'xtables-lock', hostPath: { path: '/run/xtables.lock', type: 'FileOrCreate' } },
      { name: 'lib-modules', hostPath: { path: '/lib/modules' } },
    ],
  };
}

export function kubeProxyAddon(network: Network, server: string, version: string): Kept[] {
  // A pod reads its kubeconfig only as it starts, so the annotation restarts the pods when the address changes.
  const template = {
    metadata: { labels, annotations: { 'baton/server': server } },
    spec: podSpec(imageOf(network, 'kubeProxy', version)),
  };
  return [
    kept('v1', 'ServiceAccount', name),
    binding(`baton:${name}`, 'system:node-proxier', { kind: 'ServiceAccount', name }),
    kept(
      'v1',
      'ConfigMap',
      name,
      { data: { 'kubeconfig.conf': kubeconfigFor(server) } },
      { data: { 'config.conf': configFor(network) } },
    ),
    kept('apps/v1', 'DaemonSet', name, {
      metadata: { labels: { ...labels, [versionLabel]: version.replace('+', '_') } },
      spec: {
        selector: { matchLabels: labels },
        // A node keeps its rules while its kube-proxy restarts.
        updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: '10%' } },
        template,
      },
    }),
  ];
}

/** The version that Baton last gave kube-proxy, and how many nodes are still to get it. */
export async function deployedKubeProxy(
  api: Api,
  signal: AbortSignal,
): Promise<{ version: string; behind: number } | undefined> {
  const { metadata, status } =
    (await api.find<V1DaemonSet>(objectPath('apps/v1', 'daemonsets', 'kube-system', name), { signal })) ?? {};
  const version = metadata?.labels?.[versionLabel]?.replace('_', '+');
  if (!version || !tryParseVersion(version)) return undefined;
  const {
    observedGeneration,
    desiredNumberScheduled: all = 0,
    updatedNumberScheduled: updated = 0,
  } = status ?? {};
  return { version, behind: observedGeneration === metadata?.generation ? all - updated : all };
}
