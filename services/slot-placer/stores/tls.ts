import { loopback } from '../../../shared/system/ports.ts';
import type { Site } from '../members/member.ts';
import { issueTo } from '../pki.ts';

/** The store has a CA of its own, so that no certificate of the cluster's opens it. */
export const storeAuthority = 'store-ca';

/** In a cluster's `pki/`. */
export const storeFiles = { ca: `${storeAuthority}.crt`, server: 'store.pem' } as const;

export interface StoreTls {
  ca: string;
  /** A certificate and its key. */
  identity: string;
}

export async function storeServerTls(site: Site): Promise<StoreTls> {
  const subject = { commonName: 'store', hosts: [loopback, 'localhost'], mutual: true };
  return {
    ca: site.pki(storeFiles.ca),
    identity: await issueTo(site.pki(storeFiles.server), site.pki(storeAuthority), subject),
  };
}

export interface ClientFiles {
  ca?: string;
  certificate?: string;
  key?: string;
}

export function storeClientFiles(site: Site): ClientFiles {
  const { external } = site.spec.store;
  if (external) return { ca: external.caFile, certificate: external.certFile, key: external.keyFile };
  const identity = site.file('store-client.pem');
  return { ca: site.pki(storeFiles.ca), certificate: identity, key: identity };
}

/** What a slot's server needs to reach its store. Baton's own certificates are issued anew. */
export async function storeClientTls(site: Site): Promise<ClientFiles> {
  if (!site.spec.store.external) {
    await Promise.all([
      issueTo(site.file('store-client.pem'), site.pki(storeAuthority), { commonName: 'store-client' }),
      // etcd outlives every slot, and reads its certificate again at each handshake.
      storeServerTls(site),
    ]);
  }
  return storeClientFiles(site);
}
