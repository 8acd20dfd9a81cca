import type { KubernetesObject, V1EndpointSlice, V1Endpoints } from '@kubernetes/client-node';
import { slotApi } from '../../shared/host/access.ts';
import type { Layout } from '../../shared/host/layout.ts';
import {
  advertisedOf,
  awaitsItsPort,
  type ClusterRecord,
  findRecord,
  hasKubernetesApi,
  serverOf,
} from '../../shared/host/record.ts';
import { type Api, using } from '../../shared/kube/api.ts';
import { paths, readEndpoints } from '../../shared/kube/objects.ts';
import { Serial } from '../../shared/system/serial.ts';

async function put(api: Api, collection: string, object: KubernetesObject): Promise<void> {
  const path = `${collection}/${object.metadata?.name}`;
  const present = await api.find<KubernetesObject>(path);
  const body = {
    ...object,
    metadata: { ...object.metadata, resourceVersion: present?.metadata?.resourceVersion },
  };
  await (present ? api.json(path, { method: 'PUT', body }) : api.json(collection, { method: 'POST', body }));
}

/** Writes the front's address. An apiserver would publish its slot's port, and nothing as it stops. */
async function writeEndpoint(api: Api, { front }: ClusterRecord): Promise<void> {
  const ports = [{ name: 'https', port: front.port, protocol: 'TCP' }];
  const endpoints: V1Endpoints = {
    apiVersion: 'v1',
    kind: 'Endpoints',
    metadata: { name: 'kubernetes', labels: { 'endpointslice.kubernetes.io/skip-mirror': 'true' } },
    subsets: [{ addresses: [{ ip: front.advertiseAddress }], ports }],
  };
  const slice: V1EndpointSlice = {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { name: 'kubernetes', labels: { 'kubernetes.io/service-name': 'kubernetes' } },
    addressType: 'IPv4',
    endpoints: [{ addresses: [front.advertiseAddress], conditions: { ready: true } }],
    ports,
  };
  await put(api, paths.endpoints, endpoints);
  await put(api, paths.endpointSlices, slice);
}

/** Keeps each cluster's `kubernetes` Endpoints and EndpointSlice on its front. */
export class EndpointKeeper {
  readonly #layout: Layout;
  readonly #resyncMs: number;
  readonly #serial = new Serial();
  /** For each cluster: the server last asked and the address that it should have had, when, and whether the endpoint was wrong. */
  readonly #looks = new Map<string, { asked: string; at: number; wrong: boolean }>();

  readonly #unconfirmed = new Set<string>();

  constructor(layout: Layout, resyncMs: number) {
    this.#layout = layout;
    this.#resyncMs = resyncMs;
  }

  /** Whether the cluster's endpoint was checked within the resync period, and that check was conclusive. */
  hasLooked(cluster: string): boolean {
    const last = this.#looks.get(cluster);
    return (
      last !== undefined && !this.#unconfirmed.has(cluster) && performance.now() - last.at < this.#resyncMs
    );
  }

  /** Looks once at each new server or address, and then once in each resync period. */
  keep(cluster: string): Promise<void> {
    return this.#serial.run(cluster, async () => {
      const record = findRecord(this.#layout, cluster);
      const server = record && record.state !== 'deleting' ? serverOf(record) : undefined;
      if (!record || !server?.ready || !hasKubernetesApi(record) || awaitsItsPort(record)) {
        this.#looks.delete(cluster);
        return;
      }
      const asked = `${server.instance.pid} ${advertisedOf(record)}`;
      // An adopted server empties the endpoint as it stops.
      const last = record.state === 'creating' ? undefined : this.#looks.get(cluster);
      if (last?.asked === asked && performance.now() - last.at < this.#resyncMs) return;

      this.#unconfirmed.add(cluster);
      const wrong = await using(slotApi(this.#layout, record), async (api) => {
        if ((await readEndpoints(api)).join() === advertisedOf(record)) return false;
        // Another writer's change stays for one period, so that a roll meanwhile is refused for it.
        if (last?.asked === asked && !last.wrong) return true;
        await writeEndpoint(api, record);
        return false;
      });
      if (record.state !== 'creating') this.#unconfirmed.delete(cluster);
      this.#looks.set(cluster, { asked, at: performance.now(), wrong });
    });
  }
}
