import { ownReplica } from '../../host/record.ts';
import { loopback } from '../../system/ports.ts';
import type { Slot } from '../members/slot.ts';
import { issueTo } from '../pki/certificates.ts';

/** The store has a CA of its own, so that no certificate of the cluster's opens it. */
export const storeCa = 'store-ca';

/** In a cluster's `pki/`. */
export const storeFiles = { ca: `${storeCa}.crt`, server: 'store.pem' } as const;

export interface StoreTls {
  ca: string;
  /** A certificate and its key. */
  identity: string;
}

export async function storeServerTls(slot: Slot): Promise<StoreTls> {
  const peerAddress = ownReplica(slot.record)?.address ?? [];
  const subject = { commonName: 'store', hosts: [loopback, 'localhost', peerAddress].flat(), mutual: true };
  return {
    ca: slot.pki(storeFiles.ca),
    identity: await issueTo(slot.pki(storeFiles.server), slot.pki(storeCa), subject),
  };
}

export interface ClientFiles {
  ca?: string;
  certificate?: string;
  key?: string;
}

export function storeClientFiles(slot: Slot): ClientFiles {
  const { external } = slot.spec.store;
  if (external) return { ca: external.caFile, certificate: external.certFile, key: external.keyFile };
  const identity = slot.file('store-client.pem');
  return { ca: slot.pki(storeFiles.ca), certificate: identity, key: identity };
}

/** What a slot's server needs to reach its store. Baton's own certificates are issued anew. */
export async function storeClientTls(slot: Slot): Promise<ClientFiles> {
  if (!slot.spec.store.external) {
    await Promise.all([
      issueTo(slot.file('store-client.pem'), slot.pki(storeCa), { commonName: 'store-client' }),
      // etcd outlives every slot, and reads its certificate again at each handshake.
      storeServerTls(slot),
    ]);
  }
  return storeClientFiles(slot);
}
