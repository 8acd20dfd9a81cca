// Which add-ons a record asks for.

import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { Network } from '../../../shared/contract/network.ts';
import { networkOf } from '../../../shared/contract/network-rules.ts';
import { canonicalJson } from '../../../shared/contract/request-identity.ts';
import { compareVersions, minorsBetween } from '../../../shared/contract/version.ts';
import { nodesEntrance, nodesTrust } from '../../../shared/control-plane/addons/inside/kubeadm.ts';
import type { Layout } from '../../../shared/host/layout.ts';
import type { ClusterRecord, SlotConfig } from '../../../shared/host/record.ts';
import { actsAs, slotOf } from '../../../shared/host/record.ts';
import { digestOf } from '../../../shared/system/digest.ts';

/** The slot that served before a roll, and during the roll the other slot too. Both may have clients. */
function configsOf(record: ClusterRecord): [SlotConfig, ...SlotConfig[]] {
  const { roll } = record;
  return roll?.target && roll.stage !== 'claimed'
    ? [slotOf(record, roll.from), roll.target]
    : [slotOf(record)];
}

/**
 * kube-proxy may not be newer than any server that it can reach. So it goes down before a roll's commit and up after
 * the roll, and beside a server that emulates a minor it stays on a release of that minor.
 */
export function kubeProxyVersion(record: ClusterRecord, deployed: string | undefined): string {
  const configs = configsOf(record);
  const known = [...configs.map(({ spec }) => spec.version), record.previous?.spec.version, deployed];
  const fitting = (config: SlotConfig): string =>
    [config.spec.version, ...known].find((each) => each && minorsBetween(each, actsAs(config)) === 0) ??
    actsAs(config);
  return configs.map(fitting).reduce((one, other) => (compareVersions(one, other) <= 0 ? one : other));
}

/** The network of the slot that served before the roll. An add-on changes only when the roll has succeeded. */
export const settledSpec = (record: ClusterRecord): ClusterSpec => configsOf(record)[0].spec;

/** The agents must be there before a new slot starts, and stay until the old one has stopped. */
export const tunnelNetwork = (record: ClusterRecord): Network | undefined =>
  configsOf(record)
    .map(({ spec }) => networkOf(spec))
    .find((network) => network?.tunnel);

/** Of all that decides the add-ons which the replicas of a cluster share. */
export function wishDigest(layout: Layout, record: ClusterRecord): string {
  const spec = settledSpec(record);
  const basis = [
    kubeProxyVersion(record, undefined),
    networkOf(spec) ?? {},
    nodesEntrance(record),
    nodesTrust(layout, record),
    actsAs(slotOf(record)),
  ];
  return digestOf(canonicalJson(basis)).slice(-16);
}
