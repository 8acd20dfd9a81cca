import 'reflect-metadata';
import { createPrivateKey, KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import { BatonError } from '../../system/errors.ts';
import { replaceFile } from '../../system/files.ts';

const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const dayMs = 24 * 3.6e6;
const lifeDays = { ca: 3650, leaf: 365 };

export interface Subject {
  commonName: string;
  group?: string;
  /** With names or addresses it is a server's certificate; without, a client's. */
  hosts?: string[];
  /** A server that is also its peers' client. */
  mutual?: boolean;
}

const newKeys = (): Promise<webcrypto.CryptoKeyPair> =>
  webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
const pemOf = (key: webcrypto.CryptoKey): string =>
  KeyObject.from(key).export({ type: 'sec1', format: 'pem' }).toString();

function validity(days: number): { serialNumber: string; notBefore: Date; notAfter: Date } {
  return {
    serialNumber: `01${randomBytes(15).toString('hex')}`,
    // A client's clock may be behind ours.
    notBefore: new Date(Date.now() - 3.6e6),
    notAfter: new Date(Date.now() + days * dayMs),
  };
}

/** An adopted CA may have an RSA key, or another curve. */
function algorithmOf(
  key: KeyObject,
): (webcrypto.EcKeyImportParams & { hash: string }) | webcrypto.RsaHashedImportParams {
  if (key.asymmetricKeyType === 'rsa') return { name: 'RSASSA-PKCS1-v1_5', hash: 'SHA-256' };
  if (key.asymmetricKeyType !== 'ec')
    throw new BatonError('NotAllowed', `Baton cannot sign with a CA whose key is ${key.asymmetricKeyType}`);
  return { ...algorithm, namedCurve: key.export({ format: 'jwk' }).crv ?? '' };
}

/** Makes the CA `<stem>.crt` and `<stem>.key`, unless it exists. */
export async function ensureCa(stem: string, commonName: string): Promise<void> {
  if (existsSync(`${stem}.crt`)) return;
  const keys = await newKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    ...validity(lifeDays.ca),
    name: [{ CN: [commonName] }],
    keys,
    signingAlgorithm: algorithm,
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.digitalSignature, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  replaceFile(`${stem}.key`, pemOf(keys.privateKey));
  replaceFile(`${stem}.crt`, `${certificate.toString('pem')}\n`);
}

/**
 * A new certificate from the CA at `stem`, with its key in the same text: one file can be replaced
 * under a running server, and two cannot. A server's certificate is followed by its CA's.
 */
export async function issue(
  stem: string,
  { commonName, group, hosts, mutual }: Subject,
): Promise<{ certificate: string; key: string; pem: string }> {
  const missing = [`${stem}.crt`, `${stem}.key`].find((path) => !existsSync(path));
  if (missing)
    throw new BatonError(
      'DamagedState',
      `${missing} is missing: restore it, since a new CA would lock every client out`,
    );
  const caPem = readFileSync(`${stem}.crt`, 'utf8');
  // In a bundle, the first certificate signs.
  const ca = new x509.X509Certificate(x509.PemConverter.decodeFirst(caPem));
  const caKey = createPrivateKey(readFileSync(`${stem}.key`));
  const signingAlgorithm = algorithmOf(caKey);
  const der = caKey.export({ type: 'pkcs8', format: 'der' });
  const keyId = ca.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const keys = await newKeys();
  const { serverAuth, clientAuth } = x509.ExtendedKeyUsage;
  const names = [...new Set(hosts)].map(
    (value): x509.JsonGeneralName => ({ type: isIP(value) ? 'ip' : 'dns', value }),
  );

  const leaf = await x509.X509CertificateGenerator.create({
    ...validity(lifeDays.leaf),
    subject: [...(group ? [{ O: [group] }] : []), { CN: [commonName] }],
    issuer: ca.subjectName,
    publicKey: keys.publicKey,
    signingKey: await webcrypto.subtle.importKey('pkcs8', der, signingAlgorithm, false, ['sign']),
    signingAlgorithm,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension(
        hosts ? [serverAuth, ...(mutual ? [clientAuth] : [])] : [clientAuth],
      ),
      ...(keyId ? [new x509.AuthorityKeyIdentifierExtension(keyId)] : []),
      ...(hosts ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  const certificate = `${leaf.toString('pem')}\n${hosts ? caPem : ''}`;
  const key = pemOf(keys.privateKey);
  return { certificate, key, pem: certificate + key };
}

/** Issues a certificate into a file, and returns the file's path. */
export async function issueTo(path: string, stem: string, subject: Subject): Promise<string> {
  replaceFile(path, (await issue(stem, subject)).pem);
  return path;
}
