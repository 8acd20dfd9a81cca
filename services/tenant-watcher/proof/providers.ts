// Baton has no user's token. So it shows a server a false one, and learns from the refusal how far the server got.
import { randomBytes } from 'node:crypto';
import type { V1SubjectAccessReview } from '@kubernetes/client-node';
import * as z from 'zod';
import { listIn, valueIn } from '../../../shared/contract/flags.ts';
import { readYaml } from '../../../shared/contract/yaml.ts';
import type { Api } from '../../../shared/kube/api.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { type Ability, requireAbility, type Slots } from './ability.ts';
import { admissionMs, reviewToken } from './review.ts';

interface Issuer {
  url: string;
  audience?: string;
  algorithm: string;
}

const authenticationConfig = z.looseObject({
  jwt: z
    .array(z.looseObject({ issuer: z.looseObject({ url: z.string(), audiences: z.array(z.string()) }) }))
    .nullish(),
});

function issuersIn(args: string[]): Issuer[] {
  const [file, url] = [valueIn(args, 'authentication-config'), valueIn(args, 'oidc-issuer-url')];
  const [algorithm = 'RS256'] = listIn(args, 'oidc-signing-algs') ?? [];
  if (!file) return url ? [{ url, audience: valueIn(args, 'oidc-client-id'), algorithm }] : [];
  const { jwt } = readYaml(authenticationConfig, file, 'BadSpec');
  return (jwt ?? []).map(({ issuer }) => ({ url: issuer.url, audience: issuer.audiences[0], algorithm }));
}

const randomText = (): string => randomBytes(24).toString('base64url');

/** Right in all but its signature, so that a server must fetch the issuer's keys before it can refuse it. */
function falseToken({ url, audience, algorithm }: Issuer): string {
  const claims = { iss: url, aud: audience, sub: 'baton-probe', exp: Math.round(Date.now() / 1000) + 600 };
  const parts = [{ alg: algorithm, kid: 'baton-probe' }, claims].map((part) =>
    Buffer.from(JSON.stringify(part)).toString('base64url'),
  );
  return [...parts, randomText()].join('.');
}

function trusting(issuer: Issuer, { old, signal }: Slots): Ability {
  const refusalOf = async (api: Api): Promise<string> =>
    (await reviewToken(api, falseToken(issuer), signal)).error ?? '';
  return {
    what: `accept the tokens of ${issuer.url}`,
    async lack(api) {
      const refusal = await refusalOf(api);
      return /authenticator not initialized|fetching keys/.test(refusal) ? refusal : undefined;
    },
    // A server that has once reached the issuer keeps its keys, and accepts real tokens while the issuer is down.
    isExcused: async () => !(await refusalOf(old)).includes('oidc: verify token'),
    remedy: () => 'Roll again when the issuer answers',
  };
}

/** The old slot gets its answers meanwhile, so the fault is likely to be in the new slot's settings. */
const webhookPatienceMs = 10_000;

/** The words of a server's HTTP client, as opposed to a webhook's own reason for refusing a token. */
const failedCall =
  /Post "|an error on the server|the server (?:is|has|could|does|was|rejected) \w+ \w+|Unauthorized/;

function callingTokenWebhook({ old, signal }: Slots): Ability {
  async function lack(api: Api): Promise<string | undefined> {
    const { error = '' } = await reviewToken(api, `baton-probe-${randomText()}`, signal);
    return failedCall.test(error) ? error : undefined;
  }
  // Some webhooks refuse a token with an HTTP error, so only a different kind of failure is the new slot's own.
  const kindOf = (problem = ''): string | undefined => failedCall.exec(problem)?.[0];
  let usual: string | undefined;
  return {
    what: 'get an answer from the token webhook',
    patienceMs: webhookPatienceMs,
    async lack(api) {
      const problem = await lack(api);
      if (problem) usual ??= kindOf(await lack(old));
      return usual !== 'Post "' && usual === kindOf(problem) ? undefined : problem;
    },
    isExcused: async () => kindOf(await lack(old)) === 'Post "',
    remedy: () => 'Check the file that --authentication-token-webhook-config-file names',
  };
}

function callingAuthorizers({ signal }: Slots): Ability {
  const spec = { user: 'baton-probe', nonResourceAttributes: { verb: 'get', path: '/baton-probe' } };
  return {
    what: 'get an answer from its authorizers',
    patienceMs: webhookPatienceMs,
    async lack(api) {
      const { status } = await api.json<V1SubjectAccessReview>(
        '/apis/authorization.k8s.io/v1/subjectaccessreviews',
        { method: 'POST', body: { spec }, timeoutMs: admissionMs, signal },
      );
      return status?.evaluationError || undefined;
    },
  };
}

/** Proves the identity providers that the new server's flags name. One that the user has removed is not asked for. */
export async function proveProviders(
  slots: Slots,
  args: { old: string[]; fresh: string[] },
): Promise<string[]> {
  const bothHave = (...flags: string[]): boolean =>
    [args.old, args.fresh].every((each) => flags.some((flag) => valueIn(each, flag)));
  const warnings: string[] = [];
  let issuers: Issuer[] = [];
  try {
    issuers = issuersIn(args.fresh);
  } catch (error) {
    // The server has started with this file, so the fault may be in how Baton reads it.
    warnings.push(`the issuers of --authentication-config were not proven: ${messageOf(error)}`);
  }
  const abilities = [
    ...issuers.map((issuer) => trusting(issuer, slots)),
    ...(bothHave('authentication-token-webhook-config-file') ? [callingTokenWebhook(slots)] : []),
    ...(bothHave('authorization-webhook-config-file', 'authorization-config')
      ? [callingAuthorizers(slots)]
      : []),
  ];
  return warnings.concat(...(await Promise.all(abilities.map((ability) => requireAbility(slots, ability)))));
}
