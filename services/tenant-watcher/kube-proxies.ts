import type { V1Pod } from '@kubernetes/client-node';
import type { Inspection } from '../../shared/contract/host.ts';
import type { Api } from '../../shared/kube/api.ts';

/** The label of kubeadm's DaemonSet, and that of static pods. */
const selectors = ['k8s-app=kube-proxy', 'component=kube-proxy'];
const mostVersions = 50;

/** A node's `kubeProxyVersion` is empty, or repeats the kubelet's. Only the pod's image tells the version. */
export function imageTagOf({ spec, status }: V1Pod): string | undefined {
  if (status?.phase === 'Succeeded' || status?.phase === 'Failed') return undefined;
  const containers = spec?.containers ?? [];
  const { image = '' } = containers.find(({ name }) => name === 'kube-proxy') ?? containers[0] ?? {};
  return /:([\w.-]+)$/.exec(image.replace(/@.*/, ''))?.[1] ?? '';
}

/** One pod for each tag of kube-proxy's image. Undefined if the pods cannot be listed. */
export async function kubeProxies(api: Api, signal: AbortSignal): Promise<Inspection['kubeProxies']> {
  const byTag = new Map<string, string>();
  try {
    for (const selector of selectors) {
      const path = `/api/v1/namespaces/kube-system/pods?labelSelector=${encodeURIComponent(selector)}`;
      for await (const { items } of api.pages<V1Pod>(path, { signal }))
        for (const pod of items) {
          const tag = imageTagOf(pod);
          if (tag !== undefined) byTag.set(tag, pod.metadata?.name ?? '');
        }
    }
  } catch {
    return undefined;
  }
  return [...byTag].slice(0, mostVersions).map(([version, pod]) => ({ pod, version }));
}
