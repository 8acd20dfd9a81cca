import type { ClusterSpec } from '../../../contract/cluster.ts';
import { split } from '../../../contract/flags.ts';
import { serviceAddress, serviceRange } from '../../../contract/network-rules.ts';
import { areSameRanges } from '../../../contract/ranges.ts';
import { BatonError } from '../../../system/errors.ts';
import { allowedFile } from '../../allowed.ts';
import type { Host } from '../../host.ts';

/** What a roll's guarantees rest on: addresses, identities, the store, leadership and shutdown. */
const reserved = new RegExp(
  `^(${[
    'secure-port|bind-address|advertise-(address|port)|permit-(port|address)-sharing',
    'tls-cert-file|tls-private-key-file|cert-dir|client-ca-file|requestheader-client-ca-file|root-ca-file',
    'proxy-client-(cert|key)-file|kubelet-client-(certificate|key)|cluster-signing-(.*-)?(cert|key)-file',
    'service-account-(signing|private)-key-file|(authentication-|authorization-)?kubeconfig|master',
    'etcd-(servers(-overrides)?|cafile|certfile|keyfile|prefix)|endpoint-reconciler-type',
    'leader-elect(-resource-.*)?|config|write-config-to|shutdown-.*|disable-http2-serving',
  ].join('|')})$`,
);

/** A scheduler's `--config` is not passed on as it is: see `schedulerArgs`. */
export function isReserved(program: string, name: string): boolean {
  return reserved.test(name) && !(program === 'scheduler' && name === 'config');
}

const namesFile =
  /(^|-)(file|filepath-\w+|dir|path|config|manifest|certificate(-authority)?|cert-key|signing-endpoint)$/;
/** Names or values that look like those of files, and are not. */
const namesNoFile = /^(authorization-always-allow-paths|cors-allowed-origins|runtime-config)$/;

export function isFileFlag(name: string, value: string | undefined): boolean {
  return !namesNoFile.test(name) && (namesFile.test(name) || Boolean(value?.startsWith('/')));
}

export function filesNamedBy(flag: string): string[] {
  const { name, value } = split(flag);
  if (!value || !isFileFlag(name, value) || (name === 'audit-log-path' && value === '-')) return [];
  if (name !== 'tls-sni-cert-key') return [value];
  return value
    .replace(/:.*/s, '')
    .split(',')
    .map((file) => file.trim());
}

function checkFlag(host: Host, program: string, flag: string): void {
  const { name, value } = split(flag);
  const where = `args.${program}: --${name}`;
  // To k3s, `--name-=value` adds to `--name`.
  if (name.endsWith('-')) throw new BatonError('BadSpec', `${where} is not a flag`);
  if (isReserved(program, name)) throw new BatonError('NotAllowed', `${where} is Baton's to set`);
  if (!isFileFlag(name, value)) return;
  // Without its own value, the flag would take the next one as its file.
  if (value === undefined) throw new BatonError('BadSpec', `${where} needs a value, as --${name}=PATH`);
  for (const file of filesNamedBy(flag)) allowedFile(host, where, file);
}

export function checkFlags(host: Host, spec: ClusterSpec, serving?: ClusterSpec): void {
  const { k3s: _, ...upstream } = spec.args ?? {};
  for (const [program, flags] of Object.entries(upstream)) {
    for (const flag of flags ?? []) checkFlag(host, program, flag);
  }
  serviceAddress(spec);
  if (serving && !areSameRanges(serviceRange(serving), serviceRange(spec))) {
    throw new BatonError(
      'BadSpec',
      `the service range is ${serviceRange(serving)} for the cluster's life, and cannot become ${serviceRange(spec)}`,
    );
  }
}
