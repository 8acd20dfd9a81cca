import 'reflect-metadata';
import { createPrivateKey, KeyObject, webcrypto, X509Certificate } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import { write } from './process.ts';

const curve = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

export const readPair = (stem) => ({
  cert: readFileSync(`${stem}.crt`, 'utf8'),
  key: readFileSync(`${stem}.key`, 'utf8'),
});
export const hasPair = (stem) => existsSync(`${stem}.crt`) && existsSync(`${stem}.key`);

export function writePair(stem, { cert, key }) {
  write(`${stem}.key`, key);
  write(`${stem}.crt`, cert);
}

/** Without a signer it is a CA. As in k3s, a leaf is followed by its CA's whole file. */
export async function certify(subject, signer, names) {
  const keys = await webcrypto.subtle.generateKey(curve, true, ['sign', 'verify']);
  const { digitalSignature, keyCertSign } = x509.KeyUsageFlags;
  const der = signer && createPrivateKey(signer.key).export({ type: 'pkcs8', format: 'der' });
  const alternatives = [...new Set(names)].map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }));
  const made = await x509.X509CertificateGenerator.create({
    subject,
    issuer: signer ? new x509.X509Certificate(new X509Certificate(signer.cert).raw).subjectName : subject,
    notBefore: new Date(Date.now() - 3.6e6),
    notAfter: new Date(Date.now() + (signer ? 365 : 3650) * 24 * 3.6e6),
    publicKey: keys.publicKey,
    signingKey: signer
      ? await webcrypto.subtle.importKey('pkcs8', der, curve, false, ['sign'])
      : keys.privateKey,
    signingAlgorithm: curve,
    extensions: [
      new x509.BasicConstraintsExtension(!signer, undefined, true),
      new x509.KeyUsagesExtension(digitalSignature | (signer ? 0 : keyCertSign), true),
      signer
        ? new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage[names ? 'serverAuth' : 'clientAuth']])
        : await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
      ...(names ? [new x509.SubjectAlternativeNameExtension(alternatives)] : []),
    ],
  });
  return {
    cert: `${made.toString('pem')}\n${signer?.cert ?? ''}`,
    key: KeyObject.from(keys.privateKey).export({ type: 'sec1', format: 'pem' }),
  };
}

export const isSignedBy = (certificate, signer) =>
  new X509Certificate(certificate).verify(new X509Certificate(signer.cert).publicKey);

/** The same subject under a key that we hold. */
export const twinOf = (der, signer) => certify(new x509.X509Certificate(der).subjectName, signer);
