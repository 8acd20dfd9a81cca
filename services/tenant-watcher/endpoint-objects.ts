// The `kubernetes` Endpoints and EndpointSlice. An apiserver would publish its slot's port in them, and nothing as it stops.
import type { KubernetesObject, V1EndpointSlice, V1Endpoints } from '@kubernetes/client-node';
import type { Api, RequestOptions } from '../../shared/kube/api.ts';
import { addressesIn, paths } from '../../shared/kube/objects.ts';

export interface EndpointObjects {
  endpoints: V1Endpoints | undefined;
  slice: V1EndpointSlice | undefined;
}

export async function readObjects(api: Api, options?: RequestOptions): Promise<EndpointObjects> {
  const [endpoints, slice] = await Promise.all([
    api.find<V1Endpoints>(`${paths.endpoints}/kubernetes`, options),
    api.find<V1EndpointSlice>(`${paths.endpointSlices}/kubernetes`, options),
  ]);
  return { endpoints, slice };
}

/** Whether both objects list just these addresses. */
export function listsJust({ endpoints, slice }: EndpointObjects, addresses: string[], port: number): boolean {
  const older = (endpoints?.subsets ?? []).flatMap((subset) =>
    (subset.addresses ?? []).map(({ ip }) => `${ip}:${subset.ports?.[0]?.port}`),
  );
  const wanted = addresses.map((address) => `${address}:${port}`).sort();
  return [older, addressesIn(slice)].every((listed) => listed.sort().join() === wanted.join());
}

/** Writes by compare-and-set: it fails if an object has changed since `present` was read. */
export async function writeObjects(
  api: Api,
  present: EndpointObjects,
  addresses: string[],
  port: number,
): Promise<void> {
  const ports = [{ name: 'https', port, protocol: 'TCP' }];
  const endpoints: V1Endpoints = {
    apiVersion: 'v1',
    kind: 'Endpoints',
    metadata: { name: 'kubernetes', labels: { 'endpointslice.kubernetes.io/skip-mirror': 'true' } },
    subsets: [{ addresses: addresses.map((ip) => ({ ip })), ports }],
  };
  const slice: V1EndpointSlice = {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { name: 'kubernetes', labels: { 'kubernetes.io/service-name': 'kubernetes' } },
    addressType: 'IPv4',
    endpoints: addresses.map((address) => ({ addresses: [address], conditions: { ready: true } })),
    ports,
  };
  await replace(api, paths.endpoints, present.endpoints, endpoints);
  await replace(api, paths.endpointSlices, present.slice, slice);
}

/** Replaces an object by compare-and-set, or creates it if there was none. */
export function replace<T extends KubernetesObject>(
  api: Api,
  collection: string,
  present: T | undefined,
  object: T,
  options?: RequestOptions,
): Promise<T> {
  const body = {
    ...object,
    metadata: { ...object.metadata, resourceVersion: present?.metadata?.resourceVersion },
  };
  return present
    ? api.json(`${collection}/${object.metadata?.name}`, { ...options, method: 'PUT', body })
    : api.json(collection, { ...options, method: 'POST', body });
}
