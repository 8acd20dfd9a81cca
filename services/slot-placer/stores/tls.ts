import { loopback } from '../../../shared/system/ports.ts';
import type { Site } from '../members/member.ts';
import { issueTo } from '../pki.ts';

/** The store has a CA of its own, so that no certificate of the cluster's opens it. */
export const storeAuthority = 'store-ca';

export interface StoreTls {
  ca: string;
  /** A certificate and its key. */
  identity: string;
}

export async function storeServerTls(site: Site): Promise<StoreTls> {
  const subject = { commonName: 'store', hosts: [loopback, 'localhost'], mutual: true };
  return {
    ca: site.pki(`${storeAuthority}.crt`),
    identity: await issueTo(site.pki('store.pem'), site.pki(storeAuthority), subject),
  };
}

export async function storeClientTls(site: Site): Promise<StoreTls> {
  const identity = await issueTo(site.file('store-client.pem'), site.pki(storeAuthority), {
    commonName: 'store-client',
  });
  return { ca: site.pki(`${storeAuthority}.crt`), identity };
}
