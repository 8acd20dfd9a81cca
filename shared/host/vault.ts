import * as z from 'zod';
import { loopback } from '../system/ports.ts';
import { readStored } from '../system/stored.ts';
import type { Layout } from './layout.ts';
import type { ClusterRecord } from './record.ts';

/** In a cluster's `pki/`. */
export const vaultFiles = { caName: 'vault-ca', ca: 'vault-ca.crt', keys: 'vault-keys.json' } as const;

const keys = z.object({ unsealKey: z.string(), rootToken: z.string() });
export type VaultKeys = z.infer<typeof keys>;

export function readVaultKeys(layout: Layout, cluster: string): VaultKeys | undefined {
  return readStored(layout.pki(cluster, vaultFiles.keys), keys.parse);
}

export function vaultUrl({ shared }: ClusterRecord): string {
  return `https://${loopback}:${shared.ports.vault}`;
}
