// Which names a kubelet may have in its serving certificate. The server's own CA signs it, and a node can write
// whatever it likes into its own status, so that status alone proves nothing.

import type { V1Node } from '@kubernetes/client-node';
import { sharedAddressOf } from '../../../shared/contract/cluster.ts';
import { quote } from '../../../shared/contract/fields.ts';
import {
  dnsDomainOf,
  podRange,
  serviceRange,
  specialRanges,
} from '../../../shared/contract/network-rules.ts';
import { contains, rangesIn, tryParseRange } from '../../../shared/contract/ranges.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import { otherReplicas, slotOf } from '../../../shared/host/record.ts';
import { hostNames, serverNames } from '../../../shared/host/server-names.ts';
import { isReadyNode } from '../../../shared/kube/objects.ts';

export interface Surroundings {
  record: ClusterRecord;
  nodes: V1Node[];
  /** This host's boot id. A node that reports it runs on this host, since no other machine knows it. */
  bootId: string;
}

const machineName = /^(?!.*(^|\.)\d+$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

/** One spelling for each address and name. */
function normal(name: string): string {
  const range = tryParseRange(name);
  return range ? `${range.family}:${range.first}` : name.toLowerCase();
}

const namesOf = ({ metadata, status }: V1Node): string[] =>
  [metadata?.name ?? '', ...(status?.addresses ?? []).map(({ address }) => address)].map(normal);

const matches = (pattern: string, name: string): boolean =>
  normal(pattern) === normal(name) || pattern === name.toLowerCase().replace(/^[^.]+/, '*');

function objectionTo(
  name: string,
  node: V1Node,
  { record, nodes, bootId }: Surroundings,
): string | undefined {
  const { spec } = slotOf(record);
  if (!namesOf(node).includes(normal(name))) return 'is not among the names and addresses of the node';

  const address = name.includes('/') ? undefined : tryParseRange(name);
  if (!address && !machineName.test(name.toLowerCase())) return 'is not the name of a machine';
  const ranges = [...specialRanges, ...rangesIn(serviceRange(spec)), ...rangesIn(podRange(spec))];
  const range = address && ranges.find((each) => contains(each, address));
  if (range) return `is in ${range.text}, where no node is`;
  if (['.svc', `.svc.${dnsDomainOf(spec)}`].some((ending) => name.toLowerCase().endsWith(ending)))
    return 'is the name of a Service';

  const isHere = node.status?.nodeInfo?.bootID === bootId;
  const shared = isHere ? hostNames(record).filter((each) => each !== sharedAddressOf(spec, 0)?.name) : [];
  const ofServers = [
    ...serverNames(record).filter((each) => !shared.includes(each)),
    ...otherReplicas(record).flatMap((each) => [each.address, each.hostname]),
  ];
  if (ofServers.some((each) => matches(each, name))) return 'names the API server';

  // A node that is gone may have left its address to another.
  const rival = nodes.find(
    (each) =>
      each !== node && (isReadyNode(each) ? namesOf(each) : namesOf(each).slice(0, 1)).includes(normal(name)),
  );
  // No other node can take a node's own name from it.
  return rival && name !== node.metadata?.name ? `belongs to node ${rival.metadata?.name}` : undefined;
}

/** Why a node may not have a certificate for these names, if it may not. */
export function servingObjection(
  nodeName: string,
  names: string[],
  surroundings: Surroundings,
): string | undefined {
  const node = surroundings.nodes.find(({ metadata }) => metadata?.name === nodeName);
  if (!node) return 'the cluster has no such node';
  for (const name of names) {
    const why = objectionTo(name, node, surroundings);
    if (why) return `${quote(name)} ${why}`;
  }
  return undefined;
}
