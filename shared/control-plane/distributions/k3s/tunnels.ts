// An agentless server reaches pods and kubelets through tunnels that the agents open. An agent has one, to the front.

import type { V1Node } from '@kubernetes/client-node';
import { valueIn } from '../../../contract/flags.ts';
import { awaitsItsPort, frontAddress } from '../../../host/record.ts';
import type { Api } from '../../../kube/api.ts';
import { isReadyNode } from '../../../kube/objects.ts';
import { BatonError } from '../../../system/errors.ts';
import { replaceFile } from '../../../system/files.ts';
import { lastingProblem } from '../../../system/time.ts';
import type { Slot } from '../../members/slot.ts';
import type { Flags } from '../command-line.ts';

const mostNodesAsked = 50;

const usesTunnels = ({ spec }: Slot): boolean =>
  valueIn(spec.args?.k3s, 'egress-selector-mode') !== 'disabled';

/**
 * k3s sends its apiserver to its own port for a tunnel. A server that starts beside another has none there,
 * and would mark each aggregated API unavailable in the store that both use. So it is sent to the front,
 * which leads to the old server now, and to itself once it has taken over.
 */
export function egressFlags(slot: Slot, tlsDir: string): Flags {
  const isSecond = slot.name !== slot.record.activeSlot || awaitsItsPort(slot.record);
  if (!isSecond || !usesTunnels(slot)) return {};
  const { host, port } = frontAddress(slot.record);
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
  const path = slot.file('egress.json');
  replaceFile(path, JSON.stringify(config));
  return { 'egress-selector-config-file': path };
}

const isReadyAgent = (node: V1Node): boolean =>
  Boolean(node.status?.nodeInfo?.kubeletVersion.includes('+k3s')) && isReadyNode(node);

/** Waits until the slot reaches its agents' kubelets. An agent opens a new tunnel a second after it has lost the old one. */
export async function awaitTunnels(slot: Slot, api: Api): Promise<void> {
  if (!usesTunnels(slot)) return;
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
  }, slot.host.config.bounds.switch);
  if (problem)
    throw new BatonError('GateFailed', `no tunnel leads to ${missing.size} of the Ready agents: ${problem}`);
}
