import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import type { RequestHeaders } from '../../../shared/host/terminator/protocol.ts';
import type { Call } from './call.ts';

const hopByHop = new Set([
  'connection',
  'keep-alive',
  'proxy-connection',
  'transfer-encoding',
  'upgrade',
  'te',
  'trailer',
  'http2-settings',
]);
/** What only the front may say, or has dealt with. */
const notPassed = /^(:|x-remote-|(x-forwarded-for|x-real-ip|host|expect|content-length)$)/;

export function headerOf({ headers }: Call, wanted: string): string | undefined {
  const at = headers.findIndex(
    (name, index) => index % 2 === 0 && name.length === wanted.length && name.toLowerCase() === wanted,
  );
  return at < 0 ? undefined : headers[at + 1];
}

/** Without this, the server would read the body of a GET as another request, under another client's name. */
function framing(call: Call): string[] {
  if (!call.body) return call.method === 'GET' ? [] : ['content-length', '0'];
  const length = headerOf(call, 'content-length');
  return length ? ['content-length', length] : ['transfer-encoding', 'chunked'];
}

/** Names and values in turn, so that repeated ones such as Impersonate-Group stay apart. */
export function headersWhere({ headers }: Call, wanted: (name: string) => boolean): string[] {
  const found: string[] = [];
  for (let at = 0; at < headers.length; at += 2) {
    const name = headers[at]?.toLowerCase() ?? '';
    if (wanted(name)) found.push(name, headers[at + 1] ?? '');
  }
  return found;
}

/** Whether the server would take a header, from the front, as part of a user's identity. */
export function namesAUser(name: string, { user, uid, group, extraPrefixes }: RequestHeaders): boolean {
  return (
    user.includes(name) ||
    uid.includes(name) ||
    group.includes(name) ||
    extraPrefixes.some((prefix) => name.startsWith(prefix))
  );
}

/** A client's headers, without any that could name a user. */
export function forServer(call: Call, reads: RequestHeaders, forwardedFor: string | undefined): string[] {
  return [
    ...['host', headerOf(call, ':authority') ?? headerOf(call, 'host') ?? 'localhost'],
    ...(forwardedFor ? ['x-forwarded-for', forwardedFor] : []),
    ...framing(call),
    ...(call.upgrade ? ['connection', 'Upgrade', 'upgrade', headerOf(call, 'upgrade') ?? ''] : []),
    ...headersWhere(call, (name) => !hopByHop.has(name) && !notPassed.test(name) && !namesAUser(name, reads)),
  ];
}

/** Node's HTTP/2 refuses to repeat most headers. Only these change their meaning when joined. */
const keptApart = /^(set-cookie|warning)$/;

export function forClient({ rawHeaders }: IncomingMessage): OutgoingHttpHeaders {
  const headers: Record<string, string | string[]> = {};
  for (let at = 0; at < rawHeaders.length; at += 2) {
    const [name, value] = [rawHeaders[at]?.toLowerCase() ?? '', rawHeaders[at + 1] ?? ''];
    if (hopByHop.has(name)) continue;
    const before = Object.hasOwn(headers, name) ? headers[name] : undefined;
    if (before === undefined) headers[name] = value;
    else headers[name] = keptApart.test(name) ? [before, value].flat() : `${before}, ${value}`;
  }
  return headers;
}
