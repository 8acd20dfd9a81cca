import type { V1ConfigMap } from '@kubernetes/client-node';
import { parseDocument } from 'yaml';
import type { Api } from '../../../../shared/kube/api.ts';
import { call } from './web.ts';

const configMap = '/api/v1/namespaces/kube-system/configmaps/kube-proxy';

/** Edits kube-proxy's configuration as a user would. Baton keeps such an edit. */
export async function configureKubeProxy(api: Api): Promise<void> {
  const object = await api.json<V1ConfigMap>(configMap);
  const config = parseDocument(object.data?.['config.conf'] ?? '');
  // Any other value makes kube-proxy resize the whole machine's table of connections.
  config.setIn(['conntrack', 'maxPerCore'], 0);
  // In this mode its image needs only one other program, nft.
  config.set('mode', 'nftables');
  const data = { ...object.data, 'config.conf': String(config) };
  await api.json(configMap, { method: 'PUT', body: { ...object, data } });
}

/** The version that the running kube-proxy gives for itself, once it has written its rules. */
export async function kubeProxyVersion(): Promise<string | undefined> {
  // Nothing listens while its pod is being replaced.
  const metrics = await call('http://127.0.0.1:10249/metrics').catch(() => '');
  if (!/^kubeproxy_sync_proxy_rules_last_timestamp_seconds\S* [1-9]/m.test(metrics)) return undefined;
  return /^kubernetes_build_info\{.*git_version="([^"]+)"/m.exec(metrics)?.[1];
}
