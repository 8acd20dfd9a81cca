import { tryParseRange } from '../../../shared/contract/ranges.ts';
import 'reflect-metadata';
import * as x509 from '@peculiar/x509';

/** What a signing request asks for. Undefined unless it has one user, and names and addresses that cannot be misread. */
export function readServingRequest(pem: string): { user: string; names: string[] } | undefined {
  try {
    const request = new x509.Pkcs10CertificateRequest(pem);
    const [user, secondUser] = request.subjectName.getField('CN');
    const [extension, second] = request.extensions.filter(
      (each) => each instanceof x509.SubjectAlternativeNameExtension,
    );
    // The library reads only the first block and the first list of extensions, and the signer may read others.
    const isPlain = request.attributes.length === 1 && pem.match(/-----BEGIN/g)?.length === 1;
    const names = extension?.names.items ?? [];
    if (!isPlain || !user || secondUser || second || names.length === 0) return undefined;
    const fits = ({ type, value }: x509.GeneralName): boolean =>
      type === (tryParseRange(value) ? 'ip' : 'dns');
    return names.every(fits) ? { user, names: names.map(({ value }) => value) } : undefined;
  } catch {
    return undefined;
  }
}
