import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { isIP } from 'node:net';

const urlOf = (text: string): URL | undefined => (URL.canParse(text) ? new URL(text) : undefined);
const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

/**
 * Why a request is another site's, if it is. Such a site can point its own name at this address, but it cannot
 * make a browser send an address or `localhost` as the Host. The port is not compared, since a tunnel changes it.
 */
export function foreignness({ host = '', origin }: IncomingHttpHeaders, names: string[]): string | undefined {
  const name =
    /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d+)?$/i.exec(host)?.slice(1).find(Boolean)?.toLowerCase() ?? '';
  if (!isIP(name) && !['localhost', ...names].includes(name))
    return 'this Host is not allowed: see --allow-host';
  if (origin !== undefined && urlOf(origin)?.host !== host.toLowerCase()) return 'this Origin is not allowed';
  return undefined;
}

/** The token comes in a header, since a cookie would also go to every other port of the same address. */
export function hasToken({ authorization = '' }: IncomingHttpHeaders, token: string): boolean {
  return timingSafeEqual(digest(authorization), digest(`Bearer ${token}`));
}
