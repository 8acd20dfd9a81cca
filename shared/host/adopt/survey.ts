import { copyFileSync, mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { issue } from '../../control-plane/pki/certificates.ts';
import { Api, using } from '../../kube/api.ts';
import { type Lease, paths, readEndpoints, readLease } from '../../kube/objects.ts';
import { BatonError, messageOf } from '../../system/errors.ts';
import { caNames } from '../keys.ts';
import { discard } from '../removal.ts';
import { cannotAdopt } from './plan.ts';

const liveLeaseMs = 30_000;

async function adminIdentity(keys: Record<string, string>): Promise<string> {
  const dir = mkdtempSync(join(tmpdir(), 'baton-adopt-'));
  try {
    for (const end of ['crt', 'key'])
      copyFileSync(keys[`${caNames.client}.${end}`] ?? '', join(dir, `ca.${end}`));
    return (await issue(join(dir, 'ca'), { commonName: 'baton-admin', group: 'system:masters' })).pem;
  } finally {
    discard(dir);
  }
}

type Address = { host: string; port: number };

/** A client with a certificate such as Baton will use. */
async function adminApi(address: Address, keys: Record<string, string>): Promise<Api> {
  const ca = readFileSync(keys[`${caNames.server}.crt`] ?? '', 'utf8');
  return new Api({ ...address, ca, identity: await adminIdentity(keys), servername: 'kubernetes' });
}

const uidIn = async (api: Api): Promise<string> =>
  (await api.json<{ metadata: { uid: string } }>('/api/v1/namespaces/kube-system')).metadata.uid;

/** What tells one cluster from another, even if they share a CA. */
export async function clusterUidAt(address: Address, keys: Record<string, string>): Promise<string> {
  return using(await adminApi(address, keys), uidIn);
}

const isLive = (lease: Lease | undefined): boolean =>
  Boolean(lease?.spec?.holderIdentity) && Date.now() - Date.parse(lease?.spec?.renewTime ?? '') < liveLeaseMs;

/** Each server renews a lease that is named after its host. */
async function serverHostnames(api: Api): Promise<string[]> {
  const { items } = await api.list<Lease>(
    `${paths.leases}?labelSelector=apiserver.kubernetes.io/identity%3Dkube-apiserver`,
  );
  const names = items
    .filter(isLive)
    .flatMap(({ metadata }) => metadata?.labels?.['kubernetes.io/hostname'] ?? []);
  return [...new Set(names)].sort();
}

export interface Survey {
  uid: string;
  /** The `ADDRESS:PORT` of each server in the `kubernetes` endpoint. */
  endpoints: string[];
  /** The hosts on which a server runs, be it Baton's. */
  hostnames: string[];
  /** The controllers that have a live leader. */
  led: string[];
}

/** Asks the running server. */
export async function survey(address: Address, keys: Record<string, string>): Promise<Survey> {
  return using(await adminApi(address, keys), async (api) => {
    const hostnames = await serverHostnames(api);
    const led: string[] = [];
    for (const name of ['kube-controller-manager', 'kube-scheduler'])
      if (isLive(await readLease(api, name))) led.push(name);
    return { uid: await uidIn(api), endpoints: await readEndpoints(api), hostnames, led };
  }).catch((error) => {
    throw error instanceof BatonError
      ? error
      : cannotAdopt(`the kube-apiserver cannot be read: ${messageOf(error)}`);
  });
}
