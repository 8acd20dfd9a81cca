import { X509Certificate } from 'node:crypto';
import { readIfPresent } from './files.ts';

export function certificatesIn(path: string | undefined): X509Certificate[] {
  const pems = (path ? readIfPresent(path) : undefined)?.match(
    /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g,
  );
  return (pems ?? []).map((pem) => new X509Certificate(pem));
}
