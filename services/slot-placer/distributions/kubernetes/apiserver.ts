import { hostname } from 'node:os';
import type { ClusterSpec } from '../../../../shared/contract/cluster.ts';
import { hasFeature, listIn, valueIn } from '../../../../shared/contract/flags.ts';
import { terminates } from '../../../../shared/contract/front.ts';
import { minorsBetween } from '../../../../shared/contract/version.ts';
import { serverFiles, unreadiness } from '../../../../shared/kube/access.ts';
import { failingReads, storedCollections, summaryOf, wholeRead } from '../../../../shared/kube/readable.ts';
import { acceptsConnections, loopback } from '../../../../shared/system/ports.ts';
import { commandLine, type Flags } from '../../command-line.ts';
import type { GateContext, Member, Site } from '../../members/member.ts';
import { issueTo } from '../../pki.ts';
import { leaseOverrides, storeUrl } from '../../stores/address.ts';
import { storeClientTls } from '../../stores/tls.ts';
import { settingFlags } from '../settings.ts';
import { checkAuthorities } from './authorities.ts';
import { authorities, renewAdmin, serviceAccountKeyFile } from './credentials.ts';
import { serviceAddress, serviceRange } from './flags.ts';

export const proxyName = 'front-proxy-client';

export function namesOf({ record: { front }, spec }: Site): string[] {
  return [
    ...['localhost', hostname().toLowerCase(), loopback, front.advertiseAddress, serviceAddress(spec)],
    ...(spec.sans ?? []),
    ...(front.bindAddress === '0.0.0.0' ? [] : [front.bindAddress]),
    ...['', '.default', '.default.svc', '.default.svc.cluster.local'].map((domain) => `kubernetes${domain}`),
  ];
}

/** Every start issues its certificates anew, so each roll and each boot renews them. */
async function credentialFlags(site: Site): Promise<Flags> {
  const [store, serving, proxy, kubelet] = await Promise.all([
    storeClientTls(site),
    issueTo(site.file(serverFiles.serving), site.pki(authorities.server), {
      commonName: 'kube-apiserver',
      hosts: namesOf(site),
    }),
    issueTo(site.file(serverFiles.proxy), site.pki(authorities.requestHeader), { commonName: proxyName }),
    issueTo(site.file('kubelet-client.pem'), site.pki(authorities.client), {
      commonName: 'kube-apiserver-kubelet-client',
      group: 'system:masters',
    }),
    renewAdmin(site),
  ]);
  return {
    'etcd-cafile': store.ca,
    'etcd-certfile': store.certificate,
    'etcd-keyfile': store.key,
    'tls-cert-file': serving,
    'tls-private-key-file': serving,
    'client-ca-file': site.pki(`${authorities.client}.crt`),
    'requestheader-client-ca-file': site.pki(`${authorities.requestHeader}.crt`),
    'proxy-client-cert-file': proxy,
    'proxy-client-key-file': proxy,
    'kubelet-client-certificate': kubelet,
    'kubelet-client-key': kubelet,
    'service-account-key-file': site.pki(serviceAccountKeyFile),
    'service-account-signing-key-file': site.pki(serviceAccountKeyFile),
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
function cacheWait({ spec, host }: Site): string | undefined {
  return minorsBetween('v1.36.0', spec.version) >= 0
    ? `${Math.ceil(host.config.bounds.gate / 2000)}s`
    : undefined;
}

/** A server that cannot read a resource which it needs itself, such as Secrets, never gets ready. */
async function unreadableResources({ site, signal, client }: GateContext): Promise<string | undefined> {
  const api = client('server', () => site.api());
  const failing = await failingReads(api, (await storedCollections(api, signal)).map(wholeRead), signal);
  return failing.size > 0 ? `It cannot read its store: ${summaryOf(failing)}` : undefined;
}

function requestHeaderFlags(spec: ClusterSpec): Flags {
  const carriesUids = terminates(spec) && hasFeature(spec, 'RemoteRequestHeaderUID');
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
  async prepare(site) {
    const flags: Flags = {
      'bind-address': loopback,
      'secure-port': site.port('server'),
      'advertise-address': site.record.front.advertiseAddress,
      'etcd-servers': storeUrl(site),
      'etcd-servers-overrides': mayBeHeldUp(site.spec) ? leaseOverrides(site) : undefined,
      // tenant-watcher publishes the front instead.
      'endpoint-reconciler-type': 'none',
      // Without it, open watches keep a stopping server alive for a minute.
      'shutdown-watch-termination-grace-period': '5s',
      'storage-initialization-timeout': cacheWait(site),
      'service-cluster-ip-range': serviceRange(site.spec),
      'service-account-issuer': 'https://kubernetes.default.svc.cluster.local',
      'authorization-mode': valueIn(site.spec.args?.apiserver, 'authorization-config')
        ? undefined
        : 'Node,RBAC',
      'enable-admission-plugins': 'NodeRestriction',
      'allow-privileged': true,
      profiling: false,
      'kubelet-preferred-address-types': 'InternalIP,ExternalIP,Hostname',
      ...requestHeaderFlags(site.spec),
      ...settingFlags(site),
      ...(await credentialFlags(site)),
    };
    return {
      program: site.program('kube-apiserver').path,
      args: [...commandLine(flags, site.spec.args?.apiserver), ...allowingOurProxy(site.spec)],
    };
  },
  gate: {
    passes: 5,
    explain: unreadableResources,
    async probe({ site, pid, signal, client }) {
      if (!(await acceptsConnections(site.port('server')))) return 'it is not listening';
      checkAuthorities(site, pid);
      const api = client('server', () => site.api());
      return unreadiness(api, site.recipe, signal);
    },
  },
};
