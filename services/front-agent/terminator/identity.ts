// Who a client is, going by its certificate.
import { X509Certificate } from 'node:crypto';
import type { DetailedPeerCertificate, TLSSocket } from 'node:tls';
import { idOfSerial } from '../../../shared/host/credential-files.ts';
import type { Keys } from './keyring.ts';

/** The attribute of a subject in which Kubernetes finds a user's UID. */
const uidAttribute = '1.3.6.1.4.1.57683.2';

export interface User {
  name: string;
  groups: string[];
  uids: string[];
  /** The certificate's SHA-256. */
  fingerprint: string;
}

/** What a client's certificate proves. A bad one proves neither a user nor a proxy. */
export interface Identity {
  /** If the client CA has signed it. */
  user?: User;
  /** Its common name, if the request-header CA has signed it. */
  proxy?: string;
  /** When the certificate or one above it expires. */
  validUntil?: number;
  /** Its id as a credential, and the fingerprints of the CAs that vouch for the user and the proxy. */
  id?: string;
  issuers?: { user?: string; proxy?: string };
}

function chainOf(leaf: DetailedPeerCertificate): X509Certificate[] {
  const chain = new Set<DetailedPeerCertificate>();
  for (let each = leaf; each && !chain.has(each); each = each.issuerCertificate) chain.add(each);
  return [...chain].map(({ raw }) => new X509Certificate(raw));
}

/**
 * OpenSSL has verified a chain to one of two CAs, and does not say which. Node's chain is linked by names alone,
 * and a client can add any certificate to it, so each signature is checked again here.
 */
function issuerAmong(chain: X509Certificate[], cas: X509Certificate[]): string | undefined {
  for (const [at, each] of chain.entries()) {
    const vouches = (ca: X509Certificate): boolean =>
      ca.raw.equals(each.raw) || (each.checkIssued(ca) && each.verify(ca.publicKey));
    const found = cas.find(vouches);
    if (found) return found.fingerprint256;
    const above = chain[at + 1];
    if (!above?.ca || !each.verify(above.publicKey)) return undefined;
  }
  return undefined;
}

/** Undefined if the client has shown no certificate. */
export function identify(socket: TLSSocket, { users, proxies }: Keys['cas']): Identity | undefined {
  // Read first: on some releases of Node, the next call takes the intermediate certificates away.
  const certificate = socket.authorized ? socket.getPeerCertificate(true) : undefined;
  // This call also clears an error that a bad signature leaves in OpenSSL, for the next read to find.
  if (!socket.getPeerX509Certificate()) return undefined;
  if (!certificate) return {};
  const chain = chainOf(certificate);
  const subject: Record<string, string | string[] | undefined> = { ...certificate.subject };
  const all = (attribute: string): string[] => [subject[attribute] ?? []].flat();
  const name = all('CN').at(-1) ?? '';
  const fingerprint = certificate.fingerprint256.replaceAll(':', '').toLowerCase();
  const issuers = { user: issuerAmong(chain, users), proxy: issuerAmong(chain, proxies) };
  return {
    id: idOfSerial(certificate.serialNumber),
    issuers,
    // To the server, a user's certificate without a name is a bad one.
    user: name && issuers.user ? { name, groups: all('O'), uids: all(uidAttribute), fingerprint } : undefined,
    proxy: issuers.proxy ? name : undefined,
    validUntil: Math.min(...chain.map(({ validTo }) => Date.parse(validTo))),
  };
}

/** Whether a certificate that was good has been revoked since, or has lost its CA. */
export function isWithdrawn(
  { id = '', issuers }: Identity,
  { users, proxies }: Keys['cas'],
  revoked: Set<string>,
): boolean {
  const isGone = (issuer: string | undefined, cas: X509Certificate[]): boolean =>
    issuer !== undefined && !cas.some(({ fingerprint256 }) => fingerprint256 === issuer);
  return revoked.has(id) || isGone(issuers?.user, users) || isGone(issuers?.proxy, proxies);
}
