import type {
  KubernetesObject,
  V1EndpointSlice,
  V1Lease,
  V1Node,
  V1ObjectMeta,
} from '@kubernetes/client-node';
import { type Api, withQuery } from './api.ts';

export const paths = {
  leases: '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases',
  endpointSlices: '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices',
  endpoints: '/api/v1/namespaces/default/endpoints',
  apiServices: '/apis/apiregistration.k8s.io/v1/apiservices',
  crds: '/apis/apiextensions.k8s.io/v1/customresourcedefinitions',
  nodes: '/api/v1/nodes',
} as const;

/** The path of one object. `collection` is that of its resource in all namespaces. */
export function pathIn(collection: string, { name = '', namespace }: V1ObjectMeta): string {
  const inNamespace = namespace ? collection.replace(/[^/]+$/, `namespaces/${namespace}/$&`) : collection;
  return `${inNamespace}/${encodeURIComponent(name)}`;
}

/** The headers that ask for nothing but metadata. */
export const onlyMetadata = (as: `PartialObjectMetadata${'' | 'List'}`): Record<string, string> => ({
  accept: `application/json;as=${as};g=meta.k8s.io;v=v1,application/json`,
});

/** A lease as it is on the wire, where times are text. */
export type Lease = Omit<V1Lease, 'spec'> & {
  spec?: { holderIdentity?: string; acquireTime?: string; renewTime?: string; leaseDurationSeconds?: number };
};

export function readLease(api: Api, name: string, signal?: AbortSignal): Promise<Lease | undefined> {
  return api.find<Lease>(`${paths.leases}/${name}`, { signal });
}

/** A lease that names no duration has Kubernetes's default. */
export const hasRunOut = ({ spec }: Lease): boolean =>
  Date.now() - Date.parse(spec?.renewTime ?? '') > (spec?.leaseDurationSeconds ?? 15) * 1000;

export const isReadyNode = ({ status }: V1Node): boolean =>
  status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') ?? false;

export interface ApplyOptions {
  manager?: string;
  /** Without force, the server answers 409 if another manager has given one of the fields another value. */
  force?: boolean;
  signal?: AbortSignal;
}

/** Server-side apply, of an object or of the bytes of a YAML document. */
export function applyAt<T = unknown>(
  api: Api,
  path: string,
  body: object,
  { manager = 'baton', force = true, signal }: ApplyOptions = {},
): Promise<T> {
  return api.json(withQuery(path, { fieldManager: manager, force: String(force) }), {
    method: 'PATCH',
    headers: { 'content-type': 'application/apply-patch+yaml' },
    body,
    timeoutMs: 35_000,
    signal,
  });
}

/** Makes the object in a collection have the given fields, by server-side apply. */
export function applyObject<T = unknown>(
  api: Api,
  collection: string,
  object: KubernetesObject & Record<string, unknown>,
  signal?: AbortSignal,
): Promise<T> {
  return applyAt(api, `${collection}/${object.metadata?.name}`, object, { signal });
}

/** Every `address:port` that in-cluster clients would be sent to. */
export function addressesIn(slice: V1EndpointSlice | undefined): string[] {
  return (slice?.endpoints ?? [])
    .filter(({ conditions }) => conditions?.ready !== false)
    .flatMap(({ addresses }) => addresses)
    .flatMap((address) => (slice?.ports ?? []).map(({ port }) => `${address}:${port}`));
}

/** The addresses in the `kubernetes` EndpointSlice. */
export async function readEndpoints(api: Api, signal?: AbortSignal): Promise<string[]> {
  return addressesIn(await api.find<V1EndpointSlice>(`${paths.endpointSlices}/kubernetes`, { signal }));
}

export const groupPath = (apiVersion: string): string =>
  apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;

export function objectPath(
  apiVersion: string,
  plural: string,
  namespace: string | undefined,
  name: string,
): string {
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `${groupPath(apiVersion)}${scope}/${plural}/${encodeURIComponent(name)}`;
}
