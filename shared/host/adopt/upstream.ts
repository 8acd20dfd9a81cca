import type { ClusterSpec } from '../../contract/cluster.ts';
import { clusterSpec } from '../../contract/cluster-file.ts';
import { parseInput } from '../../contract/parse.ts';
import { proxyName } from '../../control-plane/distributions/kubernetes/apiserver.ts';
import { hostAddresses } from '../../system/addresses.ts';
import { loopback } from '../../system/ports.ts';
import { programVersion } from '../../tools/index.ts';
import type { HostConfig } from '../config.ts';
import type { Layout } from '../layout.ts';
import { frontAddress } from '../record.ts';
import { Translation } from './flags.ts';
import { keysOf, servingCertificate } from './keys.ts';
import { type AdoptionPlan, cannotAdopt } from './plan.ts';
import { type Foreign, findApiserver, findController } from './processes.ts';
import { amongSeveral } from './several.ts';
import { survey } from './survey.ts';

/** Where Baton's defaults differ from Kubernetes's, an adopted server keeps those that it ran with. */
const upstreamDefaults = {
  'authorization-mode': 'AlwaysAllow',
  'enable-admission-plugins': '',
  'allow-privileged': 'false',
  'service-cluster-ip-range': '10.0.0.0/24',
  'kubelet-preferred-address-types': 'Hostname,InternalDNS,InternalIP,ExternalDNS,ExternalIP',
};

function etcdUrl(given: string): string {
  const [, scheme, host, port] = /^(https?):\/\/(localhost|[\d.]+):(\d+)\/?$/.exec(given) ?? [];
  if (!host)
    throw cannotAdopt(
      `each of --etcd-servers must be an IPv4 address or localhost with a port, and one is "${given}"`,
    );
  return `${scheme}://${host === 'localhost' ? loopback : host}:${port}`;
}

function storeOf(server: Foreign, translation: Translation): ClusterSpec['store'] {
  // The flag may be given several times.
  const given = server.flags.filter(([name]) => name === 'etcd-servers').map(([, value]) => value);
  const endpoints = [...new Set(given.join().split(',').map(etcdUrl))];
  const file = (flag: string): string | undefined => {
    const path = server.value(flag);
    return path && translation.allowed(server, flag, path);
  };
  translation.notes.push(`etcd at ${endpoints.join(', ')} stays yours to run: do not stop it`);
  return {
    kind: 'etcd',
    external: {
      ...(endpoints.length > 1 ? { endpoints } : { endpoint: endpoints[0] }),
      caFile: file('etcd-cafile'),
      certFile: file('etcd-certfile'),
      keyFile: file('etcd-keyfile'),
    },
  };
}

function serverArgs(server: Foreign, translation: Translation): string[] {
  const unset = Object.entries(upstreamDefaults).filter(
    ([name]) =>
      !server.flags.some(
        ([flag]) => flag === name || (name === 'authorization-mode' && flag === 'authorization-config'),
      ),
  );
  const proxies = server.value('requestheader-allowed-names');
  return [
    ...translation.args(server, [
      'encryption-provider-config',
      'encryption-provider-config-automatic-reload',
      'requestheader-allowed-names',
    ]),
    ...unset.map(([name, value]) => `--${name}=${value}`),
    // None named means any.
    `--requestheader-allowed-names=${proxies ? [...new Set([...proxies.split(','), proxyName])].join() : ''}`,
  ];
}

function namesIn(server: Foreign): string[] {
  const names = servingCertificate(server).subjectAltName ?? '';
  return [...names.matchAll(/(?:DNS|IP Address):([^,]+)/g)].map(([, name = '']) => name.toLowerCase());
}

/** Reads a running upstream control plane, and works out the cluster file that continues it. */
export async function planUpstream(
  layout: Layout,
  config: HostConfig,
  name: string,
  pid: number | undefined,
): Promise<AdoptionPlan> {
  const server = findApiserver(layout, pid);
  const port = Number(server.value('secure-port') ?? 6443);
  const bindAddress = server.value('bind-address') ?? '0.0.0.0';
  const manager = findController(layout, 'kube-controller-manager', port);
  const scheduler = findController(layout, 'kube-scheduler', port);
  const keys = keysOf(server, manager);
  const translation = new Translation(layout.path('files', name), [layout.path('files'), ...config.fileDirs]);
  const encryption = server.value('encryption-provider-config');
  const read = {
    name,
    distribution: 'kubernetes',
    version: await programVersion(`/proc/${server.id.pid}/exe`),
    store: storeOf(server, translation),
    port,
    bindAddress,
    stack: [
      'store',
      'front',
      'server',
      ...(manager ? ['controllerManager'] : []),
      ...(scheduler ? ['scheduler'] : []),
    ],
    sans: namesIn(server),
    encryption: encryption && {
      configFile: translation.allowed(server, 'encryption-provider-config', encryption),
    },
    args: {
      apiserver: serverArgs(server, translation),
      controllerManager: manager && translation.args(manager),
      scheduler: scheduler && translation.args(scheduler),
    },
  };
  const named = server.value('advertise-address');
  const isOwn = (endpoint: string): boolean =>
    (named ? [named] : hostAddresses()).some((address) => endpoint === `${address}:${port}`);
  const found = await survey(frontAddress({ front: { bindAddress, port } }), keys);
  const isAlone = found.endpoints.length <= 1 && found.hostnames.length <= 1;
  const processes = [server, manager, scheduler].flatMap((each) =>
    each ? { name: each.name, ...each.id } : [],
  );
  const elsewhere = found.led.find((lease) => !processes.some((each) => each.name === lease));
  if (elsewhere) throw cannotAdopt(`a ${elsewhere} leads this cluster, and was not found on this host`);
  const advertiseAddress =
    found.endpoints.find((each) => isAlone || isOwn(each))?.replace(/:\d+$/, '') ?? named;
  const spec = parseInput(
    clusterSpec,
    JSON.parse(JSON.stringify({ ...read, advertiseAddress })),
    'CannotAdopt',
  );
  const plan = { spec, processes, keys, copies: translation.copies, notes: translation.notes };
  return isAlone ? plan : amongSeveral(plan, found);
}
