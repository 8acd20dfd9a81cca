// How Baton's encryption keys live beside the user's configuration. That file stays the user's, and is read again
// by every roll. A key of Baton's takes the place of each key that the file had when the rotation began. So whatever
// makes a change of the file safe also holds for the keys that the server really gets.
import { digestOf } from '../../system/digest.ts';
import { type Provider, providersFor, rulesIn } from '../distributions/encryption.ts';

export interface Substitute {
  type: string;
  name: string;
  secret: string;
  /** The ids of the user's keys that it stands for. */
  replaces: string[];
}

const providersIn = (config: string | undefined): Provider[] =>
  rulesIn(config).flatMap(({ providers }) => providers);

const hasKeys = (provider: Provider = {}): boolean => Object.values(provider).some(({ keys }) => keys);

/** A key is known by its bytes, whatever its name and however its base64 is spelt. */
const idOf = (secret: string): string => digestOf(Buffer.from(secret, 'base64'));

export function keysNamedIn(config: string | undefined): { type: string; id: string }[] {
  return providersIn(config)
    .flatMap((provider) => Object.entries(provider))
    .flatMap(([type, { keys = [] }]) => keys.map(({ secret }) => ({ type, id: idOf(secret) })));
}

/** Whether objects of a resource, such as `secrets` or `deployments.apps`, may be stored under a key. */
export const isEncrypted = (config: string | undefined, resource: string): boolean =>
  providersFor(rulesIn(config), resource).some((provider) => hasKeys(provider));

export function whyNoRotation(config: string | undefined): string | undefined {
  if (providersIn(config).some((provider) => 'kms' in provider))
    return 'it has a KMS provider: rotate the key in your KMS';
  const encrypts = rulesIn(config).some(({ providers }) => hasKeys(providers[0]));
  return encrypts ? undefined : 'it encrypts nothing: first name a key in encryption.configFile';
}

/**
 * The configuration that a server gets. Each of the user's keys becomes one key for each generation, in their order.
 * For a generation that is undefined, or does not stand for that key, the key stays itself.
 */
export function withSubstitutes(config: string, generations: (Substitute | undefined)[]): string {
  const substituted = (provider: Provider): Provider[] =>
    Object.entries(provider).flatMap(([type, settings]) =>
      (settings.keys ?? [undefined]).flatMap((key) =>
        generations.map((each): Provider => {
          if (!key) return provider;
          if (!each?.replaces.includes(idOf(key.secret))) return { [type]: { keys: [key] } };
          return { [each.type]: { keys: [{ name: each.name, secret: each.secret }] } };
        }),
      ),
    );
  const resources = rulesIn(config).map(({ resources, providers }) => ({
    resources,
    providers: [
      ...new Map(providers.flatMap(substituted).map((each) => [JSON.stringify(each), each])).values(),
    ],
  }));
  return JSON.stringify({
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'EncryptionConfiguration',
    resources,
  });
}
