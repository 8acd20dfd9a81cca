// One round of putting Baton's own add-ons into a cluster, and of taking out those that are turned off.

import type { V1DaemonSet } from '@kubernetes/client-node';
import { stackOf } from '../../../shared/contract/cluster.ts';
import type { Network } from '../../../shared/contract/network.ts';
import { networkDefaults } from '../../../shared/contract/network.ts';
import { dnsAddress, networkOf } from '../../../shared/contract/network-rules.ts';
import { compareVersions } from '../../../shared/contract/version.ts';
import type { Kept } from '../../../shared/control-plane/addons/inside/addon.ts';
import {
  applyAddon,
  isInstalled,
  noteTakeover,
  pathOf,
  removeAddon,
} from '../../../shared/control-plane/addons/inside/addon.ts';
import { dnsAddon } from '../../../shared/control-plane/addons/inside/dns.ts';
import { deployedKubeProxy, kubeProxyAddon } from '../../../shared/control-plane/addons/inside/kube-proxy.ts';
import {
  joinRequest,
  kubeadmAddon,
  nodesEntrance,
  renewalAddon,
} from '../../../shared/control-plane/addons/inside/kubeadm.ts';
import {
  agentAccess,
  agentHostLabel,
  agentSelector,
  agentsFor,
} from '../../../shared/control-plane/addons/inside/tunnel-agents.ts';
import { tunnelNames } from '../../../shared/control-plane/addons/tunnel/names.ts';
import type { Layout } from '../../../shared/host/layout.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import { otherReplicas, slotOf } from '../../../shared/host/record.ts';
import { type Api, withQuery } from '../../../shared/kube/api.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { kubeProxyVersion, settledSpec, tunnelNetwork } from './wish.ts';

export interface Round {
  layout: Layout;
  /** This host's name. */
  host: string;
  record: ClusterRecord;
  api: Api;
  signal: AbortSignal;
}

/** To remove an add-on, only its objects' names count. */
const anyNetwork: Network = networkDefaults;

async function keep({ api, signal }: Round, addon: Kept[], isWanted: boolean | undefined): Promise<void> {
  if (!isWanted) return removeAddon(api, addon, signal);
  await noteTakeover(api, addon, signal);
  await applyAddon(api, addon, signal);
}

async function keepDns(round: Round): Promise<void> {
  const spec = settledSpec(round.record);
  const network = networkOf(spec);
  await keep(round, dnsAddon(network ?? anyNetwork, dnsAddress(spec)), network?.dns);
}

/** While the replicas differ, each may only take kube-proxy back to a version that fits its own server. */
export async function keepKubeProxy(round: Round, isAgreed: boolean): Promise<void> {
  const { api, record, signal } = round;
  const network = networkOf(settledSpec(record));
  const deployed = network?.kubeProxy ? (await deployedKubeProxy(api, signal))?.version : undefined;
  const version = kubeProxyVersion(record, deployed);
  if (!isAgreed && !(deployed && compareVersions(version, deployed) < 0)) return;
  await keep(
    round,
    kubeProxyAddon(network ?? anyNetwork, `https://${nodesEntrance(record)}`, version),
    network?.kubeProxy,
  );
}

/** A replica that has no server cannot see to its own agents, and needs them before it starts one. */
async function keepAgents({ api, host, record, signal }: Round): Promise<void> {
  const network = tunnelNetwork(record);
  const version = record.shared.programs[tunnelNames.member]?.version;
  if (!version) return;
  const others = otherReplicas(record).filter(({ state }) => state !== 'former');
  const own = { host, address: record.front.advertiseAddress };
  const seats = [own, ...others.filter(({ state }) => state === 'joining' || state === 'behind')];
  if (network)
    await applyAddon(
      api,
      [...agentAccess(), ...seats.map((each) => agentsFor(network, version, each))],
      signal,
    );

  const wanted = [...others, ...(network ? [own] : [])].map((each) => each.host);
  const path = withQuery('/apis/apps/v1/namespaces/kube-system/daemonsets', { labelSelector: agentSelector });
  const { items } = await api.list<V1DaemonSet>(path, { signal });
  const hosts = items.flatMap(({ metadata }) => metadata?.labels?.[agentHostLabel] ?? []);
  const unwanted = hosts.filter((each) => !wanted.includes(each));
  for (const each of unwanted)
    await removeAddon(api, [agentsFor(anyNetwork, version, { ...own, host: each })], signal);
  if (unwanted.length === hosts.length) await removeAddon(api, agentAccess(), signal);
}

/** `baton join-token` installs it, since it lets anybody read `cluster-info`. */
async function keepKubeadm({ api, layout, record, signal }: Round): Promise<void> {
  if (await isInstalled(api, [joinRequest()], signal))
    await applyAddon(api, kubeadmAddon(layout, record), signal);
}

/**
 * Each add-on is tried, whatever becomes of the others. Returns what went wrong. `isRepeat` says that the last round
 * had the same wish and did all of it, so that nothing is left to remove.
 */
export async function keepObjects(round: Round, isAgreed: boolean, isRepeat: boolean): Promise<string[]> {
  if (!stackOf(slotOf(round.record).spec).includes('controllerManager')) return [];
  const network = networkOf(settledSpec(round.record));
  const work: Record<string, (() => Promise<void>) | false> = {
    "the tunnels' agents": () => keepAgents(round),
    'kube-proxy': (!isRepeat || Boolean(network?.kubeProxy)) && (() => keepKubeProxy(round, isAgreed)),
    CoreDNS: isAgreed && (!isRepeat || Boolean(network?.dns)) && (() => keepDns(round)),
    "kubeadm's settings": isAgreed && (() => keepKubeadm(round)),
    "the binding for nodes' renewals": () => applyAddon(round.api, renewalAddon(), round.signal),
  };
  const problems: string[] = [];
  for (const [name, step] of Object.entries(work))
    if (step) await step().catch((error) => problems.push(`${name} could not be kept: ${messageOf(error)}`));
  return problems;
}

/** The paths of the objects that Baton keeps whole, each with the field that turns its add-on off. */
export function claimedPaths({ record }: Round): Map<string, string> {
  const spec = settledSpec(record);
  const network = networkOf(spec);
  const addons = {
    dns: network?.dns && dnsAddon(network, dnsAddress(spec)),
    kubeProxy: network?.kubeProxy && kubeProxyAddon(network, '', spec.version),
  };
  return new Map(
    Object.entries(addons).flatMap(([field, addon]) =>
      (addon || [])
        .filter(({ object }) => object.kind !== 'ConfigMap')
        .map((each) => [pathOf(each), field] as const),
    ),
  );
}
