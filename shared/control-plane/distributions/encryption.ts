import * as z from 'zod';
import { parseYaml } from '../../contract/yaml.ts';
import { BatonError, messageOf } from '../../system/errors.ts';

const key = z.looseObject({ name: z.string(), secret: z.string() });
const provider = z.record(
  z.string(),
  z.looseObject({ keys: z.array(key).optional(), name: z.string().optional() }),
);
const configuration = z.looseObject({
  resources: z.array(z.looseObject({ resources: z.array(z.string()), providers: z.array(provider).min(1) })),
});
export type Provider = z.infer<typeof provider>;
type Rules = z.infer<typeof configuration>['resources'];

export function rulesIn(text: string | undefined): Rules {
  if (text === undefined) return [];
  try {
    return parseYaml(configuration, Buffer.from(text), 'BadSpec').resources;
  } catch (error) {
    // The parser's own words could quote a key.
    const line = /^line \d+/.exec(messageOf(error))?.[0];
    throw new BatonError(
      'BadSpec',
      `encryption.configFile is not an EncryptionConfiguration${line ? `: see ${line}` : ''}`,
    );
  }
}

/** `secrets` and `secrets.` are both in the core group, which `*.` matches. */
function covers(pattern: string, resource: string): boolean {
  const groupOf = (name: string): string => name.replace(/^[^.]*\.?/, '');
  const bare = (name: string): string => name.toLowerCase().replace(/\.$/, '');
  if (pattern === '*.*' || bare(pattern) === bare(resource)) return true;
  return pattern.startsWith('*.') && groupOf(pattern) === groupOf(resource);
}

const breadthOf = (resource: string): number => (resource === '*.*' ? 2 : Number(resource.startsWith('*.')));

/** A server uses the rules that name a resource most narrowly, and no others. */
export function providersFor(rules: Rules, resource: string): Provider[] {
  for (const breadth of [0, 1, 2]) {
    const matching = rules.filter(({ resources }) =>
      resources.some((pattern) => breadthOf(pattern) === breadth && covers(pattern, resource)),
    );
    if (matching.length > 0) return matching.flatMap(({ providers }) => providers);
  }
  return [{ identity: {} }];
}

/** Each way in which the providers can read. The first is how they write. */
function waysOf(providers: Provider[]): { id: string; title: string }[] {
  return providers.flatMap(Object.entries).flatMap(([type, { keys, name }]: [string, Provider[string]]) =>
    keys
      ? keys.map((each) => ({
          id: `${type} ${each.name} ${each.secret}`,
          title: `the ${type} key "${each.name}"`,
        }))
      : { id: `${type} ${name}`, title: name ? `the ${type} provider "${name}"` : `the ${type} provider` },
  );
}

/**
 * Both slots use one store, so each must read what the other writes. If the serving slot could not
 * read what `wanted` writes, the next slot gets a configuration that writes as before and reads both.
 */
export function nextEncryption(
  serving: string | undefined,
  wanted: string | undefined,
): { config: string | undefined; halfway: boolean } {
  if (serving === wanted) return { config: wanted, halfway: false };
  const [before, after] = [rulesIn(serving), rulesIn(wanted)];
  // A server refuses a rule that an earlier, broader one hides.
  const named = [...new Set([...before, ...after].flatMap(({ resources }) => resources))].sort(
    (a, b) => breadthOf(a) - breadthOf(b),
  );
  let halfway = false;
  const resources = named.map((resource) => {
    const [old, next] = [providersFor(before, resource), providersFor(after, resource)];
    const [oldWays, nextWays] = [waysOf(old), waysOf(next)];
    if (!nextWays.some(({ id }) => id === oldWays[0]?.id)) {
      throw new BatonError(
        'BadSpec',
        `encryption: ${resource} are written with ${oldWays[0]?.title}, which the new settings could not read. Keep it behind the new one, roll, and rewrite them before you remove it`,
      );
    }
    halfway ||= !oldWays.some(({ id }) => id === nextWays[0]?.id);
    const distinct = new Map([...old, ...next].map((each) => [JSON.stringify(each), each]));
    return { resources: [resource], providers: [...distinct.values()] };
  });
  const bridge = { apiVersion: 'apiserver.config.k8s.io/v1', kind: 'EncryptionConfiguration', resources };
  return { config: halfway ? JSON.stringify(bridge) : wanted, halfway };
}
