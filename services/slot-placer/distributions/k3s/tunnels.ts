// An agentless server reaches pods and kubelets through tunnels that the agents open. An agent has one, to the front.
import type { V1Node } from '@kubernetes/client-node';
import { valueIn } from '../../../../shared/contract/flags.ts';
import { BatonError } from '../../../../shared/errors.ts';
import { awaitsItsPort, frontAddress } from '../../../../shared/host/record.ts';
import type { Api } from '../../../../shared/kube/api.ts';
import { replaceFile } from '../../../../shared/system/files.ts';
import { lastingProblem } from '../../../../shared/time.ts';
import type { Flags } from '../../command-line.ts';
import type { Site } from '../../members/member.ts';

const mostNodesAsked = 50;

const usesTunnels = ({ spec }: Site): boolean =>
  valueIn(spec.args?.k3s, 'egress-selector-mode') !== 'disabled';

/**
 * k3s sends its apiserver to its own port for a tunnel. A server that starts beside another has none there,
 * and would mark each aggregated API unavailable in the store that both use. So it is sent to the front,
 * which leads to the old server now, and to itself once it has taken over.
 */
export function egressFlags(site: Site, tlsDir: string): Flags {
  const isSecond = site.slot !== site.record.activeSlot || awaitsItsPort(site.record);
  if (!isSecond || !usesTunnels(site)) return {};
  const { host, port } = frontAddress(site.record);
  const tlsConfig = {
    caBundle: `${tlsDir}/server-ca.crt`,
    clientCert: `${tlsDir}/client-kube-apiserver.crt`,
    clientKey: `${tlsDir}/client-kube-apiserver.key`,
  };
  const transport = { tcp: { url: `https://${host}:${port}`, tlsConfig } };
  const config = {
    apiVersion: 'apiserver.k8s.io/v1beta1',
    kind: 'EgressSelectorConfiguration',
    egressSelections: [{ name: 'cluster', connection: { proxyProtocol: 'HTTPConnect', transport } }],
  };
  const path = site.file('egress.json');
  replaceFile(path, JSON.stringify(config));
  return { 'egress-selector-config-file': path };
}

const isReadyAgent = ({ status }: V1Node): boolean =>
  Boolean(status?.nodeInfo?.kubeletVersion.includes('+k3s')) &&
  Boolean(status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True'));

/** Waits until the slot reaches its agents' kubelets. An agent opens a new tunnel a second after it has lost the old one. */
export async function awaitTunnels(site: Site, api: Api): Promise<void> {
  if (!usesTunnels(site)) return;
  const { items } = await api.json<{ items: V1Node[] }>(`/api/v1/nodes?limit=${mostNodesAsked}`);
  const missing = new Set(items.filter(isReadyAgent).map(({ metadata }) => metadata?.name));
  const problem = await lastingProblem(async () => {
    await Promise.allSettled(
      [...missing].map(async (name) => {
        const { status } = await api.fetch(`/api/v1/nodes/${name}/proxy/healthz`);
        if (status === 200) missing.delete(name);
      }),
    );
    return missing.size > 0 ? [...missing].slice(0, 5).join(', ') : undefined;
  }, site.host.config.bounds.switch);
  if (problem)
    throw new BatonError('GateFailed', `no tunnel leads to ${missing.size} of the Ready agents: ${problem}`);
}
