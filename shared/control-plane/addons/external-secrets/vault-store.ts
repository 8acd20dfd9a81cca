import { readFileSync } from 'node:fs';
import { vaultFiles, vaultUrl } from '../../../host/vault.ts';
import { using } from '../../../kube/api.ts';
import { applyObject } from '../../../kube/objects.ts';
import type { Slot } from '../../members/slot.ts';
import { asAdmin } from '../access.ts';
import { asRoot, vaultApi } from '../vault/api.ts';
import { group, tool } from './program.ts';

const secret = { namespace: 'kube-system', name: 'baton-openbao', key: 'secretId' };
const policy = `path "secret/data/*" { capabilities = ["read"] }
path "secret/metadata/*" { capabilities = ["read", "list"] }`;

/** A login that can read `secret/` and does not expire. `known` is kept if the vault still takes it. */
function ensureLogin(
  slot: Slot,
  known: string | undefined,
  signal: AbortSignal,
): Promise<{ roleId: string; secretId: string }> {
  return using(vaultApi(slot), async (api) => {
    const call = <T>(path: string, body?: object): Promise<T> => asRoot<T>(slot, api, path, body, signal);
    const role = `auth/baton/role/${tool}`;
    if (!('baton/' in (await call<object>('sys/auth')))) await call('sys/auth/baton', { type: 'approle' });
    await call(`sys/policies/acl/${tool}`, { policy });
    await call(role, { token_policies: [tool], token_ttl: '10m' });
    const { role_id: roleId } = await call<{ role_id: string }>(`${role}/role-id`);
    if (known && (await call(`${role}/secret-id/lookup`, { secret_id: known })))
      return { roleId, secretId: known };
    return { roleId, secretId: (await call<{ secret_id: string }>(`${role}/secret-id`, {})).secret_id };
  });
}

/** Makes the ClusterSecretStore `openbao`, through which ExternalSecrets read the cluster's vault. */
export function connectVault(slot: Slot, signal: AbortSignal): Promise<void> {
  return asAdmin(slot, async (api) => {
    const secrets = `/api/v1/namespaces/${secret.namespace}/secrets`;
    const kept = (await api.find<{ data?: Record<string, string> }>(`${secrets}/${secret.name}`, { signal }))
      ?.data?.[secret.key];
    const { roleId, secretId } = await ensureLogin(slot, kept && atob(kept), signal);
    const data = { [secret.key]: btoa(secretId) };
    await applyObject(
      api,
      secrets,
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: secret.name }, data },
      signal,
    );
    const vault = {
      server: vaultUrl(slot.record),
      path: 'secret',
      version: 'v2',
      caBundle: readFileSync(slot.pki(vaultFiles.ca)).toString('base64'),
      auth: { appRole: { path: 'baton', roleId, secretRef: secret } },
    };
    const store = {
      apiVersion: `${group}/v1`,
      kind: 'ClusterSecretStore',
      metadata: { name: 'openbao' },
      spec: { provider: { vault } },
    };
    await applyObject(api, `/apis/${group}/v1/clustersecretstores`, store, signal);
  });
}
