import type { V1Pod } from '@kubernetes/client-node';
import type { Api } from '../../../shared/kube/api.ts';

/** The label of kubeadm's DaemonSet, and that of static pods. */
const selectors = ['k8s-app=kube-proxy', 'component=kube-proxy'];

/** A node's `kubeProxyVersion` is empty, or repeats the kubelet's. Only the pod's image tells the version. */
export function imageTagOf({ spec, status }: V1Pod): string | undefined {
  if (status?.phase === 'Succeeded' || status?.phase === 'Failed') return undefined;
  const containers = spec?.containers ?? [];
  const { image = '' } = containers.find(({ name }) => name === 'kube-proxy') ?? containers[0] ?? {};
  return /:([\w.-]+)$/.exec(image.replace(/@.*/, ''))?.[1] ?? '';
}

/** Each pod of kube-proxy that runs or is to run. Undefined if the pods cannot be listed. */
export async function kubeProxyPods(api: Api, signal: AbortSignal): Promise<Sighted[] | undefined> {
  const found: Sighted[] = [];
  try {
    for (const selector of selectors) {
      const path = `/api/v1/namespaces/kube-system/pods?labelSelector=${encodeURIComponent(selector)}`;
      for await (const { items } of api.pages<V1Pod>(path, { signal }))
        for (const pod of items) {
          const [name = '', version] = [pod.metadata?.name, imageTagOf(pod)];
          if (version !== undefined) found.push({ name, node: pod.spec?.nodeName ?? name, version });
        }
    }
  } catch {
    return undefined;
  }
  return found;
}

/** A program on a node. `name` is that of its pod, or else of the node. */
export interface Sighted {
  name: string;
  node: string;
  version: string;
}
