import type { V1Node } from '@kubernetes/client-node';
import { networkOf } from '../../../shared/contract/network-rules.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { asAdmin } from '../../../shared/control-plane/addons/access.ts';
import { tunnelServer } from '../../../shared/control-plane/addons/tunnel/server.ts';
import type { Slot } from '../../../shared/control-plane/members/slot.ts';
import { bringUp } from '../../../shared/control-plane/stack.ts';
import { withBound } from '../../../shared/host/bounds.ts';
import { isReadyNode, paths } from '../../../shared/kube/objects.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { page } from '../../../shared/system/page.ts';
import { becomes } from '../../../shared/system/time.ts';

async function connectedAgents(slot: Slot, signal: AbortSignal): Promise<number> {
  const metrics = await page(slot.port('tunnelHealth'), '/metrics', signal);
  return Number(/_ready_backends\{proxy_strategy="default"\} (\d+)/.exec(metrics)?.[1] ?? 0);
}

/** Starts the tunnel server, and waits for the nodes' agents, which tenant-watcher has put into the cluster by now. */
export async function openTunnels(slot: Slot, { signal, note }: CallContext): Promise<void> {
  await bringUp(slot, [tunnelServer], signal, note);
  const { items } = await asAdmin(slot, (api) => api.list<V1Node>(paths.nodes, { signal }));
  const nodes = items.filter(isReadyNode).length;
  if (nodes === 0) return;
  note(`waiting for the tunnels of ${nodes} nodes`);
  const areAllThere = async (): Promise<boolean> => (await connectedAgents(slot, signal)) >= nodes;
  // Some nodes can run no agent. Those are reached through the others.
  if (await becomes(areAllThere, slot.host.config.bounds.gate, signal)) return;
  if ((await connectedAgents(slot, signal)) > 0) return;
  const port = networkOf(slot.spec)?.tunnelPort;
  throw new BatonError(
    'GateFailed',
    withBound(
      `none of ${nodes} nodes has opened a tunnel: they must be able to pull the agent's image, and to reach ${slot.front.advertiseAddress}:${port}`,
      'gate',
    ),
  );
}
