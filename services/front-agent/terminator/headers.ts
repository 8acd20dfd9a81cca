import type { RequestHeaders } from '../../../shared/host/terminator/protocol.ts';
import type { Call } from './call.ts';
import { isHopByHop } from './wire/answer.ts';
import type { Body } from './wire/exchange.ts';

/** What only the front may say, or has dealt with. */
const notPassed = /^(?::|x-remote-|(?:x-forwarded-for|x-real-ip|host|expect|content-length)$)/;

export function headerOf({ headers }: Call, wanted: string): string | undefined {
  for (let at = 0; at < headers.length; at += 2) {
    const name = headers[at];
    if (name?.length === wanted.length && name.toLowerCase() === wanted) return headers[at + 1];
  }
  return undefined;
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
  const headers = ['host', headerOf(call, ':authority') ?? headerOf(call, 'host') ?? 'localhost'];
  if (forwardedFor) headers.push('x-forwarded-for', forwardedFor);
  if (call.upgrade) headers.push('connection', 'Upgrade', 'upgrade', headerOf(call, 'upgrade') ?? '');
  return headers.concat(
    headersWhere(call, (name) => !notPassed.test(name) && !isHopByHop(name) && !namesAUser(name, reads)),
  );
}

export function bodyOf(call: Call): Body | undefined {
  if (!call.body) return undefined;
  const length = headerOf(call, 'content-length');
  return { stream: call.body, length: length ? Number(length) : undefined, isCut: call.isOver };
}
