// The Secrets that hold a service account's token. Unlike a pod's tokens, these never renew themselves.
import { readFileSync } from 'node:fs';
import type { V1ObjectMeta, V1Secret } from '@kubernetes/client-node';
import type { Slot } from '../../../shared/control-plane/members/slot.ts';
import { keyIdIn, keyIdOf } from '../../../shared/control-plane/pki/service-accounts.ts';
import { keyFile, replacedIn } from '../../../shared/control-plane/pki/slot-keys.ts';
import { firstGeneration, setOf } from '../../../shared/host/keys.ts';
import type { Api } from '../../../shared/kube/api.ts';

const tokenSecrets = '/api/v1/secrets?fieldSelector=type=kubernetes.io/service-account-token';

/** Those whose token was signed by an earlier key of the cluster's, leaving out the generations in `except`. */
export async function secretsWithOldTokens(
  slot: Slot,
  api: Api,
  signal: AbortSignal,
  except: number[] = [],
): Promise<V1ObjectMeta[]> {
  const kind = 'service-account';
  const excepted = except.map((each) => keyIdOf(readFileSync(keyFile(slot, kind, each), 'utf8')));
  const old = replacedIn(slot, kind, setOf(slot.config, kind).issuer).filter((id) => !excepted.includes(id));
  const { items } = await api.list<V1Secret>(tokenSecrets, { signal });
  return items.flatMap(({ metadata = {}, data }) => {
    if (!data?.token) return [];
    const id = keyIdIn(Buffer.from(data.token, 'base64').toString());
    return (id ? old.includes(id) : !except.includes(firstGeneration)) ? metadata : [];
  });
}

/** Takes out each token that no longer works. The controller manager then puts a new one in. */
export async function renewTokenSecrets(slot: Slot, api: Api, signal: AbortSignal): Promise<void> {
  const { accepted } = setOf(slot.config, 'service-account');
  for (const { namespace, name, resourceVersion } of await secretsWithOldTokens(slot, api, signal, accepted))
    await api.find(`/api/v1/namespaces/${namespace}/secrets/${name}`, {
      method: 'PATCH',
      headers: { 'content-type': 'application/merge-patch+json' },
      body: { metadata: { resourceVersion }, data: { token: null } },
      signal,
    });
}
