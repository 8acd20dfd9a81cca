// Puts an apiserver's TLS settings, which are in Go's words, into OpenSSL's.
import { createSecureContext, type SecureContextOptions } from 'node:tls';
import type { TlsSettings } from '../../../shared/host/terminator/protocol.ts';

/** Go lets no setting change the suites of TLS 1.3. */
const tls13Suites = ['TLS_AES_128_GCM_SHA256', 'TLS_AES_256_GCM_SHA384', 'TLS_CHACHA20_POLY1305_SHA256'];

/** What Go offers for TLS 1.2 when no suite is named. */
const usualSuites = [
  'AES_128_GCM_SHA256',
  'AES_256_GCM_SHA384',
  'CHACHA20_POLY1305',
  'AES_128_CBC_SHA',
  'AES_256_CBC_SHA',
].flatMap((cipher) => [`TLS_ECDHE_ECDSA_WITH_${cipher}`, `TLS_ECDHE_RSA_WITH_${cipher}`]);

/** RC4 and 3DES get no name, since OpenSSL no longer has them. */
function suiteName(goName: string): string[] {
  const [found, exchange = '', cipher = ''] =
    /^TLS_(?:RSA_|(ECDHE_\w+?_))WITH_(AES_\w+|CHACHA20_POLY1305)/.exec(goName) ?? [];
  return found ? [(exchange + cipher).replace('AES_', 'AES').replace('_CBC', '').replaceAll('_', '-')] : [];
}

/** By their numbers in TLS. */
const curveNames: Record<string, string> = {
  23: 'P-256',
  24: 'P-384',
  25: 'P-521',
  29: 'X25519',
  4587: 'SecP256r1MLKEM768',
  4588: 'X25519MLKEM768',
  4589: 'SecP384r1MLKEM1024',
};

/** The post-quantum ones came with OpenSSL 3.5. */
function isKnownCurve(ecdhCurve: string | undefined): boolean {
  try {
    return Boolean(ecdhCurve && createSecureContext({ ecdhCurve }));
  } catch {
    return false;
  }
}

export function openSslOptions({
  minVersion,
  cipherSuites = [],
  curves = [],
}: TlsSettings): SecureContextOptions {
  const suites = (cipherSuites.length > 0 ? cipherSuites : usualSuites).flatMap(suiteName);
  const groups = curves.map((id) => curveNames[Number(id)]).filter(isKnownCurve);
  if (curves.length > 0 && groups.length === 0)
    throw new Error(`Node ${process.version} has none of the curves of --tls-curve-preferences=${curves}`);
  return {
    minVersion: minVersion === 'VersionTLS13' || suites.length === 0 ? 'TLSv1.3' : 'TLSv1.2',
    ciphers: [...tls13Suites, ...suites].join(':'),
    ecdhCurve: groups.join(':') || undefined,
  };
}
