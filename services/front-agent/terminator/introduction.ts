// Tells a server who a client is, in the words of Kubernetes's request-header authentication.
import type { RequestHeaders, Server } from '../../../shared/host/terminator/protocol.ts';
import type { Call } from './call.ts';
import { headerOf, headersWhere, namesAUser } from './headers.ts';
import type { User } from './identity.ts';
import type { Credential } from './keyring.ts';

export interface Introduction {
  credential: Credential;
  /** Names and values, in turn. */
  headers: string[];
  /** Why the server cannot be told who this is. */
  refusal?: string;
  /** For an authenticating proxy: the addresses that it says the request has come through. */
  forwardedFor?: string;
}

const nobody: Introduction = { credential: 'none', headers: [] };
const unfit: Introduction = { credential: 'unfit', headers: [] };
const refused = (what: string): Introduction => ({ ...unfit, refusal: `the front cannot pass on ${what}` });

/** A header's value loses its outer spaces, and an empty one is skipped. */
const fitsHeader = (name: string): boolean => /^(?! )\P{Cc}+(?<! )$/u.test(name);

/** Puts each value under the first of the headers that the server reads for it. Node writes a header's characters as single bytes. */
function under([header]: string[], values: string[]): string[] {
  return header ? values.flatMap((value) => [header, Buffer.from(value).toString('latin1')]) : [];
}

function ofUser(
  user: User,
  { requestHeaders: reads, readsUids }: Server,
  credentialIds: boolean,
): Introduction {
  const uids = readsUids ? user.uids : [];
  if (uids.length > 1 || uids[0] === '') return unfit;
  if (uids.length > 0 && reads.uid.length === 0)
    return refused("a certificate's UID, since the server reads none from a proxy");
  if (reads.user.length === 0 || reads.group.length === 0)
    return refused('a user, since the server reads none from a proxy');
  if (![user.name, ...user.groups, ...uids].every(fitsHeader))
    return refused('a name that is empty, or has outer spaces or control characters');
  const idHeaders = reads.extraPrefixes.map(
    (prefix) => `${prefix}authentication.kubernetes.io%2Fcredential-id`,
  );
  return {
    credential: 'proxy',
    headers: [
      ...under(reads.user, [user.name]),
      ...under(reads.uid, uids),
      ...under(reads.group, user.groups),
      ...under(idHeaders, credentialIds ? [`X509SHA256=${user.fingerprint}`] : []),
    ],
  };
}

/** Undefined unless the server would take this proxy's word, and the request names a user. */
function ofProxy(call: Call, name: string, reads: RequestHeaders): Introduction | undefined {
  const isAllowed = reads.allowedNames.length === 0 || reads.allowedNames.includes(name);
  if (!isAllowed || !reads.user.some((header) => headerOf(call, header))) return undefined;
  return {
    credential: 'proxy',
    headers: headersWhere(
      call,
      (header) => namesAUser(header, reads) && (reads.othersGiveUids || !reads.uid.includes(header)),
    ),
    forwardedFor: headerOf(call, 'x-forwarded-for'),
  };
}

const lastMade = new WeakMap<User, { server: Server; credentialIds: boolean; made: Introduction }>();

function ofKnownUser(user: User, server: Server, credentialIds: boolean): Introduction {
  const last = lastMade.get(user);
  if (last?.server === server && last.credentialIds === credentialIds) return last.made;
  const made = ofUser(user, server, credentialIds);
  lastMade.set(user, { server, credentialIds, made });
  return made;
}

/** It is asked for each request, since a connection can outlive both its certificate and its server's settings. */
export function introduce(call: Call, server: Server, credentialIds: boolean): Introduction {
  if (!call.caller.identity) return nobody;
  const { user, proxy, validUntil = 0 } = call.caller.identity;
  if (Date.now() > validUntil) return unfit;
  const vouched = proxy === undefined ? undefined : ofProxy(call, proxy, server.requestHeaders);
  return vouched ?? (user ? ofKnownUser(user, server, credentialIds) : unfit);
}

export const frontUser = { name: 'baton-front', groups: ['system:masters'] };

/** For the front's own questions. */
export function asFront({ user, group }: RequestHeaders): string[] {
  return ['host', 'localhost', ...under(user, [frontUser.name]), ...under(group, frontUser.groups)];
}
