import { networkInterfaces } from 'node:os';
import { type ClusterSpec, stackOf } from '../../shared/contract/cluster.ts';
import type { CallContext } from '../../shared/contract/verbs.ts';
import { BatonError } from '../../shared/errors.ts';
import { advertisedOf, backendOf, type ClusterRecord } from '../../shared/host/record.ts';
import { probeFront, slotApi } from '../../shared/kube/access.ts';
import { using } from '../../shared/kube/api.ts';
import { readEndpoints } from '../../shared/kube/objects.ts';
import { lastingProblem, timestamp } from '../../shared/time.ts';
import { Cluster } from './cluster.ts';
import { distributionOf } from './distributions/index.ts';
import { awaitFront } from './front.ts';
import type { Host } from './host.ts';
import { Site } from './members/member.ts';
import { stopStack } from './members/stop.ts';
import { ensureAuthority } from './pki.ts';
import { readPrograms } from './programs.ts';
import { checkSpec, slotFor, versionOf } from './spec.ts';
import { bringUp, membersOf } from './stack.ts';
import { storeOf } from './stores/index.ts';
import { storeAuthority } from './stores/tls.ts';

/** Kubernetes takes no loopback endpoint. A host without a network advertises an address that is never routed. */
function defaultAdvertiseAddress(bindAddress: string): string {
  if (!/^(0|127)\./.test(bindAddress)) return bindAddress;
  const addresses = Object.values(networkInterfaces()).flatMap((each) => each ?? []);
  return (
    addresses.find(
      ({ family, internal, address }) => family === 'IPv4' && !internal && !address.startsWith('169.254.'),
    )?.address ?? '192.0.2.1'
  );
}

/** Checks a new cluster's spec, finds its programs and port, and writes its first record. */
export async function recordNewCluster(
  host: Host,
  spec: ClusterSpec,
  context: CallContext,
): Promise<Cluster> {
  checkSpec(host, spec);
  const own = await distributionOf(spec).findPrograms(host, spec.version, context);
  const store = await storeOf(spec).findPrograms(host, spec, context);
  const [programs, shared] = await Promise.all([
    readPrograms({ ...own, ...store.slot }, context.signal),
    readPrograms(store.shared, context.signal),
  ]);
  versionOf(spec, programs, spec.version);

  const { name, bindAddress = '0.0.0.0', advertiseAddress = defaultAdvertiseAddress(bindAddress) } = spec;
  const port = await host.ledger.holdFront(name, bindAddress, spec.port);
  const record: ClusterRecord = {
    name,
    state: 'creating',
    activeSlot: 'a',
    front: { port, bindAddress, advertiseAddress },
    slots: { a: slotFor(spec, programs) },
    shared: { programs: shared, ports: {} },
    members: [],
    fence: 0,
    recentRolls: [],
  };
  const cluster = new Cluster(host, record);
  cluster.update(() => {});
  return cluster;
}

/** The last of the server's gate: the front answers, the endpoint is the front's, and a pod could be created. */
async function awaitService(site: Site, signal: AbortSignal): Promise<void> {
  const { layout, config } = site.host;
  await awaitFront(site.cluster, backendOf(site.record), config.bounds.gate, signal);
  const problem = await using(slotApi(layout, site.record), (api) => {
    const look = async (): Promise<string | undefined> => {
      const endpoints = (await readEndpoints(api, signal)).join();
      if (endpoints !== advertisedOf(site.record))
        return `the kubernetes endpoint is "${endpoints}": is tenant-watcher running?`;
      const hasAccount =
        !stackOf(site.spec).includes('controllerManager') ||
        (await api.find('/api/v1/namespaces/default/serviceaccounts/default', { signal }));
      if (!hasAccount) return 'it has no default service account';
      await probeFront(layout, site.record, signal);
      return undefined;
    };
    return lastingProblem(look, config.bounds.gate, signal);
  });
  if (problem) throw new BatonError('GateFailed', `${site.record.name} started, but ${problem}`);
}

/** Starts a cluster that is being created, or was deleted and kept. If that fails, nothing is left running. */
export async function start(cluster: Cluster, { signal, note }: CallContext): Promise<void> {
  if (cluster.record.state === 'running') return;
  const site = new Site(cluster);
  try {
    cluster.update((draft) => Object.assign(draft, { state: 'creating' }));
    if (!cluster.record.createdAt) {
      await ensureAuthority(site.pki(storeAuthority), storeAuthority);
      await distributionOf(site.spec).initialise(site);
    }
    await bringUp(site, membersOf(site.spec), signal, note);
    await awaitService(site, signal);
    cluster.update((draft) =>
      Object.assign(draft, { state: 'running', createdAt: draft.createdAt ?? timestamp() }),
    );
  } catch (error) {
    await remove(cluster, { purge: !cluster.record.createdAt });
    throw error;
  }
}

/** Stops a cluster. Its data goes only with `purge`, and a user's own database never. */
export async function remove(cluster: Cluster, { purge }: { purge: boolean }): Promise<void> {
  cluster.update((draft) => Object.assign(draft, { state: 'deleting', roll: undefined }));
  await cluster.revival.cancel('the cluster is being deleted');
  await stopStack(cluster, { closeFront: true });
  cluster.update((draft) => Object.assign(draft, { state: 'stopped' }));
  if (purge) await cluster.erase();
}
