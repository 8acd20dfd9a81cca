import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type ClusterSpec, stackOf } from '../../../contract/cluster.ts';
import { split, valueIn } from '../../../contract/flags.ts';
import { serviceRange } from '../../../contract/network-rules.ts';
import { BatonError } from '../../../system/errors.ts';
import { loopback } from '../../../system/ports.ts';
import { isInside } from '../../allowed.ts';
import type { Host } from '../../host.ts';
import type { Slot } from '../../members/slot.ts';
import { storeUrl } from '../../stores/address.ts';
import { storeClientFiles } from '../../stores/tls.ts';
import { commandLine, type Flags } from '../command-line.ts';
import { namesOf } from '../kubernetes/apiserver.ts';
import { checkFlags } from '../kubernetes/flags.ts';
import { featureFlags, schedulerArgs, settingFlags } from '../settings.ts';
import { agentTokenFile, readToken, tokenFile } from './token.ts';
import { egressFlags } from './tunnels.ts';
import { checkVolumeDir, usualVolumeDir, volumeFlag } from './volumes.ts';

/** Both slots must agree on these. On an external datastore k3s does not check that they do. */
const fixedFlags = [
  'cluster-dns',
  'cluster-domain',
  'disable-cloud-controller',
  'disable-helm-controller',
  'disable-kube-proxy',
  'disable-network-policy',
  'egress-selector-mode',
  'flannel-backend',
  'flannel-external-ip',
  'flannel-ipv6-masq',
  'secrets-encryption',
];
/** All that `args.k3s` may have. Many of the others read files or run programs. */
const allowedFlags = [
  ...fixedFlags,
  'debug',
  volumeFlag,
  'helm-job-image',
  'service-node-port-range',
  'servicelb-namespace',
  'system-default-registry',
];

const clusterCidr = ({ k3s }: ClusterSpec): string => k3s?.clusterCidr ?? '10.42.0.0/16';

function fixedSettings(spec: ClusterSpec): [string, string | undefined][] {
  const args = spec.args?.k3s?.map((flag) => (flag.includes('=') ? flag : `${flag}=true`));
  return [
    ['k3s.clusterCidr', clusterCidr(spec)],
    ['k3s.tokenFile', spec.k3s?.tokenFile],
    ...fixedFlags.map((name): [string, string | undefined] => [`args.k3s: --${name}`, valueIn(args, name)]),
  ];
}

export function checkK3s(host: Host, spec: ClusterSpec, serving?: ClusterSpec): void {
  checkFlags(host, spec, serving);
  const { k3s: own = [], ...passedOn } = spec.args ?? {};
  const foreign = own.map(split).find(({ name }) => !allowedFlags.includes(name));
  if (foreign)
    throw new BatonError(
      'NotAllowed',
      `args.k3s: --${foreign.name} is not one of: ${allowedFlags.join(', ')}`,
    );
  for (const { name, value } of own.map(split)) if (name === volumeFlag) checkVolumeDir(host.layout, value);
  if (valueIn(Object.values(passedOn).flat(), 'service-cluster-ip-range')) {
    throw new BatonError('BadSpec', 'args: with k3s, the service range is k3s.serviceCidr');
  }
  if (spec.encryption && own.some((flag) => split(flag).name === 'secrets-encryption')) {
    throw new BatonError('BadSpec', 'encryption: args.k3s also has --secrets-encryption: use one of them');
  }
  const given = spec.k3s?.tokenFile;
  if (given && !serving) {
    if (isInside(given, host.layout.path('clusters')))
      throw new BatonError('NotAllowed', `k3s.tokenFile: ${given} is among Baton's own files`);
    readToken(given);
  }
  const before = new Map(fixedSettings(serving ?? spec));
  for (const [name, value] of fixedSettings(spec)) {
    if (value === before.get(name)) continue;
    throw new BatonError(
      'BadSpec',
      `${name} is ${before.get(name) ?? 'unset'} for the cluster's life, and cannot become ${value ?? 'unset'}`,
    );
  }
}

function passOn(component: string, own: Flags, extra?: string[]): string[] {
  return commandLine(own, extra).map((flag) => `--kube-${component}-arg=${flag.slice(2)}`);
}

export const dataDir = (slot: Slot): string => slot.file('k3s');
export const ownKubeconfig = (slot: Slot): string => slot.file('k3s.yaml');

export function serverArgs(slot: Slot): string[] {
  const { spec, front } = slot;
  const { ca, certificate, key } = storeClientFiles(slot);
  const controllerFlags = (purpose: string): Flags => ({
    'secure-port': slot.port(purpose),
    ...featureFlags(slot.config),
  });
  const own: Flags = {
    'disable-agent': true,
    // With no agent on this host, only the agents' tunnels lead to pods and kubelets.
    'egress-selector-mode': 'cluster',
    'data-dir': dataDir(slot),
    [volumeFlag]: usualVolumeDir,
    'token-file': slot.pki(tokenFile),
    ...(existsSync(slot.pki(agentTokenFile)) && { 'agent-token-file': slot.pki(agentTokenFile) }),
    'write-kubeconfig': ownKubeconfig(slot),
    'datastore-endpoint': storeUrl(slot),
    ...(ca && { 'datastore-cafile': ca, 'datastore-certfile': certificate, 'datastore-keyfile': key }),
    'bind-address': loopback,
    'https-listen-port': slot.port('server'),
    'apiserver-port': slot.port('apiserver'),
    'advertise-address': front.advertiseAddress,
    'advertise-port': front.port,
    // Without it, k3s does not start on a host that has no default route.
    'node-ip': front.advertiseAddress,
    'service-cidr': serviceRange(spec),
    'cluster-cidr': clusterCidr(spec),
    ...(!stackOf(spec).includes('scheduler') && { 'disable-scheduler': true }),
  };
  return [
    'server',
    ...commandLine(own, spec.args?.k3s),
    ...(spec.k3s?.disable ?? []).map((addon) => `--disable=${addon}`),
    ...[...new Set(namesOf(slot))].map((name) => `--tls-san=${name}`),
    ...passOn(
      'apiserver',
      {
        'endpoint-reconciler-type': 'none',
        ...settingFlags(slot),
        ...egressFlags(slot, join(dataDir(slot), 'server/tls')),
      },
      spec.args?.apiserver,
    ),
    ...passOn('controller-manager', controllerFlags('controllerManager'), spec.args?.controllerManager),
    ...passOn(
      'scheduler',
      controllerFlags('scheduler'),
      schedulerArgs(slot, join(dataDir(slot), 'server/cred/scheduler.kubeconfig')),
    ),
    ...passOn('cloud-controller-manager', { 'secure-port': slot.port('cloudControllerManager') }),
  ];
}
