import type { ClusterSpec } from '../../../contract/cluster.ts';
import { hasFeature, listIn, valueIn } from '../../../contract/flags.ts';
import { terminates } from '../../../contract/front.ts';
import { serviceRange } from '../../../contract/network-rules.ts';
import { minorsBetween } from '../../../contract/version.ts';
import { serverFiles, unreadiness } from '../../../host/access.ts';
import { caNames } from '../../../host/keys.ts';
import { verifiesKubelets } from '../../../host/kubelet-trust.ts';
import { type SlotConfig, serverSettingsOf } from '../../../host/record.ts';
import { serverNames } from '../../../host/server-names.ts';
import { failingReads, storedCollections, summaryOf, wholeRead } from '../../../kube/readable.ts';
import { acceptsConnections, loopback } from '../../../system/ports.ts';
import { egressFile } from '../../addons/tunnel/server.ts';
import type { GateContext, Member } from '../../members/member.ts';
import type { Slot } from '../../members/slot.ts';
import { issueTo } from '../../pki/certificates.ts';
import { renewAdmin } from '../../pki/credentials.ts';
import { requireSameCas } from '../../pki/same-cas.ts';
import { keyFile, trustFile, withRotatedKeys } from '../../pki/slot-keys.ts';
import { leaseOverrides, storeUrl } from '../../stores/address.ts';
import { storeClientTls } from '../../stores/tls.ts';
import { commandLine, type Flags } from '../command-line.ts';
import { settingFlags } from '../settings.ts';

export const proxyName = 'front-proxy-client';

export const namesOf = ({ record, name }: Slot): string[] => serverNames(record, name);

/** The server and the terminator both notice when this file is replaced. */
export function issueServing(slot: Slot, ...moreNames: string[]): Promise<string> {
  return issueTo(slot.file(serverFiles.serving), slot.issuer(caNames.server), {
    commonName: 'kube-apiserver',
    hosts: [...namesOf(slot), ...moreNames],
  });
}

/** Every start issues its certificates anew, so each roll and each boot renews them. */
async function credentialFlags(slot: Slot): Promise<Flags> {
  const [store, serving, proxy, kubelet] = await Promise.all([
    storeClientTls(slot),
    issueServing(slot),
    issueTo(slot.file(serverFiles.proxy), slot.issuer(caNames.requestHeader), {
      commonName: proxyName,
      forEarlierCas: true,
    }),
    issueTo(slot.file('kubelet-client.pem'), slot.issuer(caNames.client), {
      commonName: 'kube-apiserver-kubelet-client',
      group: 'system:masters',
      forEarlierCas: true,
    }),
    renewAdmin(slot),
  ]);
  // The terminator verifies the server with this file.
  trustFile(slot, caNames.server);
  return {
    'etcd-cafile': store.ca,
    'etcd-certfile': store.certificate,
    'etcd-keyfile': store.key,
    'tls-cert-file': serving,
    'tls-private-key-file': serving,
    'client-ca-file': trustFile(slot, caNames.client),
    'requestheader-client-ca-file': trustFile(slot, caNames.requestHeader),
    'proxy-client-cert-file': proxy,
    'proxy-client-key-file': proxy,
    'kubelet-client-certificate': kubelet,
    'kubelet-client-key': kubelet,
    'kubelet-certificate-authority': verifiesKubelets(slot.host.layout, slot.record, slot.name)
      ? trustFile(slot, caNames.server)
      : undefined,
    'service-account-key-file': keyFile(slot, 'service-account'),
    'service-account-signing-key-file': keyFile(slot, 'service-account'),
  };
}

/** Whether the server will be parked, and needs its store before it can close its port. */
function mayBeHeldUp(spec: ClusterSpec): boolean {
  return !terminates(spec) && minorsBetween('v1.35.0', spec.version) >= 0;
}

/**
 * From 1.36 a server is unready until all its caches are full, or for a minute. That would use up the gate, and one
 * object that no server can read would keep the cluster from starting. The proof waits for the caches instead.
 */
function cacheWait({ spec, host }: Slot): string | undefined {
  return minorsBetween('v1.36.0', spec.version) >= 0
    ? `${Math.ceil(host.config.bounds.gate / 2000)}s`
    : undefined;
}

/** A server that cannot read a resource which it needs itself, such as Secrets, never gets ready. */
async function unreadableResources({ slot, signal, client }: GateContext): Promise<string | undefined> {
  const api = client('server', () => slot.api());
  const failing = await failingReads(api, (await storedCollections(api, signal)).map(wholeRead), signal);
  return failing.size > 0 ? `It cannot read its store: ${summaryOf(failing)}` : undefined;
}

function requestHeaderFlags(config: SlotConfig): Flags {
  const { spec } = config;
  const carriesUids = terminates(spec) && hasFeature(serverSettingsOf(config), 'RemoteRequestHeaderUID');
  return {
    'requestheader-allowed-names': proxyName,
    'requestheader-username-headers': 'X-Remote-User',
    'requestheader-uid-headers': carriesUids ? 'X-Remote-Uid' : undefined,
    'requestheader-group-headers': 'X-Remote-Group',
    'requestheader-extra-headers-prefix': 'X-Remote-Extra-',
  };
}

/** The front and the aggregator show this name, so it is added to a list of the user's. An empty list allows any name. */
function allowingOurProxy({ args }: ClusterSpec): string[] {
  const allowed = listIn(args?.apiserver, 'requestheader-allowed-names') ?? [];
  return allowed.length > 0 && !allowed.includes(proxyName)
    ? [`--requestheader-allowed-names=${proxyName}`]
    : [];
}

export const apiserver: Member = {
  name: 'kube-apiserver',
  role: 'server',
  listens: true,
  ports: ['server'],
  async prepare(slot) {
    const rotated = withRotatedKeys(slot);
    const flags: Flags = {
      'bind-address': loopback,
      'secure-port': slot.port('server'),
      'advertise-address': slot.front.advertiseAddress,
      'etcd-servers': storeUrl(slot),
      'etcd-servers-overrides': mayBeHeldUp(slot.spec) ? leaseOverrides(slot) : undefined,
      // tenant-watcher publishes the front instead.
      'endpoint-reconciler-type': 'none',
      // Without it, open watches keep a stopping server alive for a minute.
      'shutdown-watch-termination-grace-period': '5s',
      'storage-initialization-timeout': cacheWait(slot),
      'service-cluster-ip-range': serviceRange(slot.spec),
      'service-account-issuer': 'https://kubernetes.default.svc.cluster.local',
      // The server would publish its own port, which is closed to other hosts and changes with each roll.
      'service-account-jwks-uri': `https://${slot.front.advertiseAddress}:${slot.front.port}/openid/v1/jwks`,
      'authorization-mode': valueIn(slot.spec.args?.apiserver, 'authorization-config')
        ? undefined
        : 'Node,RBAC',
      'enable-admission-plugins': 'NodeRestriction',
      'allow-privileged': true,
      profiling: false,
      'kubelet-preferred-address-types': 'InternalIP,ExternalIP,Hostname',
      'enable-bootstrap-token-auth': true,
      // The host has no kube-proxy, so the server dials a Service's pods.
      'enable-aggregator-routing': slot.spec.network && true,
      'egress-selector-config-file': slot.spec.network?.tunnel ? egressFile(slot) : undefined,
      ...requestHeaderFlags(slot.config),
      ...settingFlags(slot),
      ...(await credentialFlags(slot)),
      ...rotated.flags,
    };
    return {
      program: slot.program('kube-apiserver').path,
      args: [...commandLine(flags, rotated.args), ...allowingOurProxy(slot.spec)],
    };
  },
  gate: {
    passes: 5,
    explain: unreadableResources,
    async probe({ slot, pid, signal, client }) {
      if (!(await acceptsConnections(slot.port('server')))) return 'it is not listening';
      requireSameCas(slot, pid);
      const api = client('server', () => slot.api());
      return unreadiness(api, slot.config, signal);
    },
  },
};
