import 'reflect-metadata';
import { webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';

/** A signing request in PEM, as a kubelet makes one. With `names`, it is for a serving certificate. */
export async function kubeletRequest(node, names, more = {}) {
  const signingAlgorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const keys = await webcrypto.subtle.generateKey(signingAlgorithm, true, ['sign', 'verify']);
  const typed = names?.map((value) => (value.type ? value : { type: isIP(value) ? 'ip' : 'dns', value }));
  const request = await x509.Pkcs10CertificateRequestGenerator.create({
    name: [{ O: ['system:nodes'] }, { CN: [`system:node:${node}`] }],
    extensions: typed ? [new x509.SubjectAlternativeNameExtension(typed)] : [],
    keys,
    signingAlgorithm,
    ...more,
  });
  return request.toString('pem');
}
