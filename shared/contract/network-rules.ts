// What a cluster's network comes to, and what it may not be.
import { BatonError } from '../system/errors.ts';
import { type ClusterSpec, stackOf } from './cluster.ts';
import { valueIn } from './flags.ts';
import { type Network, networkDefaults } from './network.ts';
import { addressAt, areSameRanges, overlap, type Range, rangesIn } from './ranges.ts';

const serviceFlag = ({ args }: ClusterSpec): string | undefined =>
  valueIn(args?.apiserver, 'service-cluster-ip-range');
const podFlag = ({ args }: ClusterSpec): string | undefined =>
  valueIn(args?.controllerManager, 'cluster-cidr');

export function serviceRange(spec: ClusterSpec): string {
  if (spec.distribution === 'k3s') return spec.k3s?.serviceCidr ?? '10.43.0.0/16';
  return spec.network?.serviceCidr ?? serviceFlag(spec) ?? networkDefaults.serviceCidr;
}

export const podRange = (spec: ClusterSpec): string | undefined =>
  spec.network?.podCidr ?? podFlag(spec) ?? (spec.network && networkDefaults.podCidr);

export const dnsDomainOf = ({ network, args }: ClusterSpec): string =>
  network?.dnsDomain ?? valueIn(args?.k3s, 'cluster-domain') ?? networkDefaults.dnsDomain;

/** With all that the file leaves out filled in. An adopted cluster's ranges are in its flags. */
export function networkOf(spec: ClusterSpec): Network | undefined {
  const podCidr = podRange(spec);
  if (!spec.network || !podCidr) return undefined;
  const given = Object.entries(spec.network).filter(([, value]) => value !== undefined);
  return { ...networkDefaults, ...Object.fromEntries(given), podCidr, serviceCidr: serviceRange(spec) };
}

function primaryRange(spec: ClusterSpec): Range {
  const [range] = rangesIn(serviceRange(spec).split(',')[0]);
  if (range?.family === 4 && range.prefix >= 1 && range.prefix <= 30) return range;
  throw new BatonError(
    'BadSpec',
    `--service-cluster-ip-range must start with an IPv4 range, got "${serviceRange(spec)}"`,
  );
}

/** The address of the `kubernetes` Service. */
export const serviceAddress = (spec: ClusterSpec): string => addressAt(primaryRange(spec), 1);

/** Where kubeadm, and so most manifests and tools, expect the cluster's DNS. */
export const dnsAddress = (spec: ClusterSpec): string => addressAt(primaryRange(spec), 10);

/** Addresses that mean something else on every machine. In IPv6, the first range has loopback and IPv4's addresses. */
export const specialRanges: Range[] = rangesIn(
  '0.0.0.0/8, 127.0.0.0/8, 169.254.0.0/16, 224.0.0.0/4, ::/80, fe80::/10, ff00::/8',
);

/** The first of `others` that a list overlaps, with the range of the list that does. */
export function firstOverlap(list: string, others: Range[]): { own: string; other: string } | undefined {
  return rangesIn(list).flatMap((own) =>
    others.filter((other) => overlap(own, other)).map((other) => ({ own: own.text, other: other.text })),
  )[0];
}

/** As `conflictsIn`, for the file's `network`. */
export function networkConflictsIn(spec: ClusterSpec): [unknown, string, string][] {
  const { distribution, args, advertiseAddress, bindAddress, address } = spec;
  const upstreamOnly = (field: 'network' | 'verifyKubelets'): [unknown, string, string] => [
    spec[field] !== undefined && distribution !== 'kubernetes',
    field,
    `it needs distribution kubernetes, since a ${distribution} server looks after its own nodes`,
  ];
  const whole = networkOf(spec);
  const general: [unknown, string, string][] = [
    upstreamOnly('network'),
    upstreamOnly('verifyKubelets'),
    [
      spec.verifyKubelets !== undefined && valueIn(args?.apiserver, 'kubelet-certificate-authority'),
      'verifyKubelets',
      'args also has --kubelet-certificate-authority: use one of them',
    ],
  ];
  if (!whole) return general;
  const shared = firstOverlap(whole.podCidr, rangesIn(whole.serviceCidr));
  const fronts = rangesIn([advertiseAddress, bindAddress, address?.split(':')[0]].join());
  const misplaced = (['podCidr', 'serviceCidr'] as const).flatMap((field): [unknown, string, string][] => {
    const [special, front] = [specialRanges, fronts].map((others) => firstOverlap(whole[field], others));
    return [
      [special, `network.${field}`, `${special?.own} overlaps ${special?.other}, which is reserved`],
      [front, `network.${field}`, `${front?.own} contains the cluster's own address, ${front?.other}`],
    ];
  });
  return [
    ...general,
    [
      spec.network?.serviceCidr && serviceFlag(spec),
      'network.serviceCidr',
      'args also has --service-cluster-ip-range: use one of them',
    ],
    [
      spec.network?.podCidr && podFlag(spec),
      'network.podCidr',
      'args also has --cluster-cidr: use one of them',
    ],
    [shared, 'network.podCidr', `${shared?.own} overlaps the service range, ${shared?.other}`],
    ...misplaced,
    [
      rangesIn(whole.serviceCidr).length > rangesIn(whole.podCidr).length,
      'network.podCidr',
      'the Services have an IPv6 range, so the pods need one too',
    ],
    [
      !stackOf(spec).includes('controllerManager'),
      'network',
      'it needs controllerManager in the stack, which gives each node its range',
    ],
    [
      whole.tunnel && valueIn(args?.apiserver, 'egress-selector-config-file'),
      'network.tunnel',
      'args also has --egress-selector-config-file: use one of them',
    ],
    [
      whole.tunnel && [spec.port, spec.store.peerPort].includes(whole.tunnelPort),
      'network.tunnelPort',
      `the cluster already uses port ${whole.tunnelPort}`,
    ],
  ];
}

/** Refuses a file that changes what running nodes and pods have been told. A cluster may gain a network. */
export function requireSameNetwork(serving: ClusterSpec, wanted: ClusterSpec): void {
  const [from, to] = [networkOf(serving), networkOf(wanted)];
  const fixed = (field: string, was: string, is: string): never => {
    throw new BatonError(
      'BadSpec',
      `network.${field} is fixed for the life of ${serving.name}: it is ${was}, and cannot become ${is}`,
    );
  };
  if (from && !to)
    throw new BatonError(
      'BadSpec',
      `network: ${serving.name} has one, and its ranges are fixed for life. To do without the add-ons, set \`dns: false\` and \`kubeProxy: false\` there`,
    );
  if (!to) return;
  if (!areSameRanges(serviceRange(serving), to.serviceCidr))
    fixed('serviceCidr', serviceRange(serving), to.serviceCidr);
  if (!from) return;
  if (!areSameRanges(from.podCidr, to.podCidr)) fixed('podCidr', from.podCidr, to.podCidr);
  if (from.dnsDomain !== to.dnsDomain) fixed('dnsDomain', from.dnsDomain, to.dnsDomain);
  if (from.tunnel && to.tunnel && from.tunnelPort !== to.tunnelPort)
    throw new BatonError(
      'BadSpec',
      `network.tunnelPort: the tunnels of ${serving.name} lead to port ${from.tunnelPort}, and a change would break them. Turn the tunnel off first`,
    );
}
