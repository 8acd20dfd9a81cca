// How one front passes a request to another. It says who the client is and where it came from, and the receiving
// front treats the request as if that client had connected to it.
import * as z from 'zod';
import type { Call, Caller } from './call.ts';
import { headerOf } from './headers.ts';
import { type Identity, isWithdrawn } from './identity.ts';
import type { Keyring } from './keyring.ts';

/**
 * The server name that a front asks another for. An aggregator shows the same certificate as a front, and passes on its
 * clients' headers, but those clients cannot make it ask for this name.
 */
export const hopName = 'baton-hop';
/** Like every header with this prefix, it is never passed to a server. */
const hopHeader = 'x-remote-baton-hop';
export const mostHops = 3;

const identity: z.ZodType<Identity> = z
  .object({
    user: z.object({
      name: z.string(),
      groups: z.array(z.string()),
      uids: z.array(z.string()),
      fingerprint: z.string(),
    }),
    proxy: z.string(),
    validUntil: z.number(),
    id: z.string(),
    issuers: z.object({ user: z.string(), proxy: z.string() }).partial(),
  })
  .partial();

const hop = z.object({
  /** How many fronts have passed the request on. */
  hops: z.int().min(1).max(mostHops),
  /** The host of the last of them, unless the request is that front's own. */
  from: z.string().optional(),
  address: z.ipv4(),
  identity: identity.optional(),
});
type Hop = z.infer<typeof hop>;

export const hopHeaders = (said: Hop): string[] => [
  hopHeader,
  Buffer.from(JSON.stringify(said)).toString('base64url'),
];

/** The client that a front speaks for. Undefined unless the call comes with the certificate of the cluster's fronts. */
export function callerBehind(call: Call, { keys, revoked }: Keyring): Caller | undefined {
  const { proxy, validUntil = 0 } = call.caller.identity ?? {};
  if (!keys || proxy === undefined || proxy !== keys.proxyName || Date.now() > validUntil) return undefined;
  try {
    const said = hop.parse(JSON.parse(Buffer.from(headerOf(call, hopHeader) ?? '', 'base64url').toString()));
    const isBad = said.identity && isWithdrawn(said.identity, keys.cas, revoked);
    // The connection is the other front's, so it stays whatever becomes of the client.
    return { ...said, identity: isBad ? {} : said.identity, dismiss() {} };
  } catch {
    return undefined;
  }
}
