// Whether a cluster's network fits its host, and the nodes that it already has.

import { networkInterfaces } from 'node:os';
import type { V1Node } from '@kubernetes/client-node';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { Network } from '../../../shared/contract/network.ts';
import { firstOverlap, networkOf } from '../../../shared/contract/network-rules.ts';
import { contains, rangesIn } from '../../../shared/contract/ranges.ts';
import { agentsRoute } from '../../../shared/control-plane/addons/tunnel/routes.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { slotApi } from '../../../shared/host/access.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import { serverOf, slotOf } from '../../../shared/host/record.ts';
import { using } from '../../../shared/kube/api.ts';
import { paths } from '../../../shared/kube/objects.ts';
import { BatonError, messageOf } from '../../../shared/system/errors.ts';

/** If the host is also a node, these interfaces belong to the cluster's own network. */
const clusterInterface = /^(cni|flannel|cilium|cali|tunl|vxlan\.calico|kube-|antrea|weave)/;

export function requireApartFromHost(network: Network, interfaces = networkInterfaces()): void {
  for (const [name, addresses = []] of Object.entries(interfaces)) {
    if (clusterInterface.test(name)) continue;
    const own = rangesIn(addresses.map(({ cidr }) => cidr).join());
    for (const field of ['podCidr', 'serviceCidr'] as const) {
      const found = firstOverlap(network[field], own);
      if (found)
        throw new BatonError(
          'BadSpec',
          `network.${field}: ${found.own} overlaps the host's own network, ${found.other} on ${name}. Name another range`,
        );
    }
  }
}

/** The controller-manager would not start with a node whose range is outside the cluster's. */
async function requireNodesInside(
  { layout }: Host,
  record: ClusterRecord,
  { podCidr }: Network,
): Promise<void> {
  const { items } = await using(slotApi(layout, record), (api) => api.list<V1Node>(paths.nodes)).catch(
    () => ({
      // The roll's own checks say so if the server does not answer.
      items: [],
    }),
  );
  for (const { metadata, spec } of items) {
    const outside = rangesIn(spec?.podCIDRs?.join()).find(
      (range) => !rangesIn(podCidr).some((whole) => contains(whole, range)),
    );
    if (outside)
      throw new BatonError(
        'BadSpec',
        `network.podCidr: node ${metadata?.name} already has the range ${outside.text}, which is not inside ${podCidr}`,
      );
  }
}

/** Checks what is new to this host. `record` is what it has of the cluster. */
export async function requireRoomForNetwork(
  host: Host,
  spec: ClusterSpec,
  record?: ClusterRecord,
): Promise<void> {
  const network = networkOf(spec);
  if (!network) return;
  const serving = record && networkOf(slotOf(record).spec);
  if (!serving) requireApartFromHost(network);
  if (!serving && record && serverOf(record)) await requireNodesInside(host, record, network);
  if (!network.tunnel || serving?.tunnel) return;
  const open = await host.relay.find(agentsRoute(spec.name)).catch(() => undefined);
  if (open?.port === network.tunnelPort) return;
  await host.ledger.frontPort(spec.name, spec.bindAddress ?? '0.0.0.0', network.tunnelPort).catch((error) => {
    throw new BatonError('PortTaken', `network.tunnelPort: ${messageOf(error)}. Name another port there`);
  });
}
