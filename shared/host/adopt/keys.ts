import { createPrivateKey, type X509Certificate } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { certificatesIn } from '../../system/pem.ts';
import { caNames } from '../keys.ts';
import { cannotAdopt, shownPath } from './plan.ts';
import type { Foreign } from './processes.ts';

function firstCertificate(path: string | undefined): X509Certificate | undefined {
  return certificatesIn(path)[0];
}

function required(server: Foreign, flag: string): string {
  const path = server.file(flag);
  if (!path) throw cannotAdopt(`the kube-apiserver has no --${flag}`);
  if (!existsSync(path)) throw cannotAdopt(`${shownPath(path)} (--${flag}) is missing`);
  return path;
}

/** Baton issues each slot's certificates, so it needs each CA's key. */
function keyOf(ca: string, manager: Foreign | undefined): string {
  const candidates = [
    ca.replace(/\.\w+$/, '.key'),
    ca.replace(/\.pem$/, '-key.pem'),
    manager?.file('cluster-signing-key-file'),
  ];
  const found = candidates.find((path) => {
    try {
      return path && firstCertificate(ca)?.checkPrivateKey(createPrivateKey(readFileSync(path)));
    } catch {
      return false;
    }
  });
  if (!found)
    throw cannotAdopt(
      `the key of the CA ${shownPath(ca)} is not beside it, and Baton must issue certificates from that CA`,
    );
  return found;
}

export function servingCertificate(server: Foreign): X509Certificate {
  const found = firstCertificate(required(server, 'tls-cert-file'));
  if (!found) throw cannotAdopt('--tls-cert-file holds no certificate');
  return found;
}

/** The CAs and keys to keep, by their names in Baton's `pki/`. */
export function keysOf(server: Foreign, manager: Foreign | undefined): Record<string, string> {
  const client = required(server, 'client-ca-file');
  const serving = servingCertificate(server);
  const issuer = [
    manager?.file('root-ca-file'),
    client,
    join(dirname(required(server, 'tls-cert-file')), 'ca.crt'),
  ].find((path) => {
    const ca = firstCertificate(path);
    return ca && serving.verify(ca.publicKey);
  });
  if (!issuer) throw cannotAdopt('the CA that signed --tls-cert-file was not found');
  const cas = {
    [caNames.server]: issuer,
    [caNames.client]: client,
    [caNames.requestHeader]: server.file('requestheader-client-ca-file'),
  };
  const files = Object.entries(cas).flatMap(([name, ca]) =>
    ca
      ? [
          [`${name}.crt`, ca],
          [`${name}.key`, keyOf(ca, manager)],
        ]
      : [],
  );
  return {
    ...Object.fromEntries(files),
    'service-account.key': required(server, 'service-account-signing-key-file'),
  };
}
