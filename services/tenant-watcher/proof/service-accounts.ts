import type { AuthenticationV1TokenRequest, V1ServiceAccount } from '@kubernetes/client-node';
import type { Api } from '../../../shared/kube/api.ts';
import { BatonError, messageOf } from '../../../shared/system/errors.ts';
import { requireAbility, type Slots } from './ability.ts';
import { admissionMs, reviewToken } from './review.ts';

/** A server's keys, issuers and audiences are fixed at its start, so waiting would not help. */
const patienceMs = 2000;
/** The least that a server allows. */
const expirationSeconds = 600;

/** The account with the fewest rights if it exists, and else any. Without an account, no token is in use. */
async function someAccount(api: Api, signal: AbortSignal): Promise<string | undefined> {
  const usual = '/api/v1/namespaces/kube-system/serviceaccounts/default';
  if (await api.find(usual, { signal })) return usual;
  const { items } = await api.json<{ items: V1ServiceAccount[] }>('/api/v1/serviceaccounts?limit=1', {
    signal,
  });
  const { namespace, name } = items[0]?.metadata ?? {};
  return name && `/api/v1/namespaces/${namespace}/serviceaccounts/${name}`;
}

/** A token such as a pod gets. Nothing is stored, and the token goes only to the two servers. */
async function issueToken(api: Api, signal: AbortSignal): Promise<string | undefined> {
  const account = await someAccount(api, signal);
  if (!account) return undefined;
  const { status } = await api.json<AuthenticationV1TokenRequest>(`${account}/token`, {
    method: 'POST',
    body: { spec: { expirationSeconds } },
    timeoutMs: admissionMs,
    signal,
  });
  return status?.token;
}

async function refusalOf(api: Api, token: string, signal: AbortSignal): Promise<string | undefined> {
  const { authenticated, error } = await reviewToken(api, token, signal);
  return authenticated ? undefined : error || 'it refused one';
}

/** Proves that the tokens which pods hold now will work on the new slot. */
export async function proveServiceAccounts(slots: Slots): Promise<string[]> {
  const { old, signal } = slots;
  let token: string | undefined;
  try {
    token = await issueToken(old, signal);
  } catch (error) {
    signal.throwIfAborted();
    return [`service-account tokens were not proven, since the old slot issued none: ${messageOf(error)}`];
  }
  if (!token) return [];
  return requireAbility(slots, {
    what: 'accept the service-account tokens that the old one issues',
    lack: (api) => refusalOf(api, token, signal),
    patienceMs,
    remedy: () =>
      'Keep the old values of --service-account-issuer, --api-audiences and --service-account-key-file beside the new ones, until every token has been renewed',
  });
}

/** During a canary, a client can get its token from the new slot and then show it to the old one. */
export async function proveSharedTokens({ old, fresh, signal }: Slots): Promise<string[]> {
  const token = await issueToken(fresh, signal).catch(() => undefined);
  const refusal = token && (await refusalOf(old, token, signal).catch(() => undefined));
  if (!refusal) return [];
  throw new BatonError(
    'GateFailed',
    `the old slot does not accept the service-account tokens that the new one issues, so they cannot share requests: ${refusal}. Roll without a canary`,
  );
}
