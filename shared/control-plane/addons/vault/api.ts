import { readVaultKeys, type VaultKeys, vaultFiles } from '../../../host/vault.ts';
import { type Api, ApiError } from '../../../kube/api.ts';
import { BatonError } from '../../../system/errors.ts';
import type { Slot } from '../../members/slot.ts';

export function vaultApi(slot: Slot): Api {
  return slot.apiAt('vault', vaultFiles.ca);
}

export function requireKeys(slot: Slot): VaultKeys {
  const keys = readVaultKeys(slot.host.layout, slot.record.name);
  if (keys) return keys;
  throw new BatonError(
    'DamagedState',
    `${slot.pki(vaultFiles.keys)} is missing: restore it, since nothing else can unseal the vault`,
  );
}

/** One call under `/v1/`, with the root token: a POST if it has a body. */
export async function asRoot<T>(
  slot: Slot,
  api: Api,
  path: string,
  body: object | undefined,
  signal: AbortSignal,
): Promise<T> {
  const headers = { 'x-vault-token': requireKeys(slot).rootToken };
  const answer = await api.fetch(`/v1/${path}`, {
    method: body ? 'POST' : 'GET',
    body,
    headers,
    timeoutMs: 30_000,
    signal,
  });
  if (answer.status >= 300) throw new ApiError(answer.status, `the vault's ${path}`, answer.body);
  return JSON.parse(answer.body || '{}').data;
}
