import 'reflect-metadata';
import { createPrivateKey, KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import { BatonError } from '../../system/errors.ts';
import { replaceFile } from '../../system/files.ts';

const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const dayMs = 24 * 3.6e6;
/** `lasting` is for a CA that no command can replace, and whose end would therefore be the cluster's. */
const lifeMs = { ca: 3650 * dayMs, lasting: 36_500 * dayMs, leaf: 365 * dayMs };
type CaLife = 'ca' | 'lasting';

export interface Subject {
  commonName: string;
  group?: string | string[];
  /** With names or addresses it is a server's certificate; without, a client's. */
  hosts?: string[];
  /** A server that is also its peers' client. */
  mutual?: boolean;
  /** A client of servers that may know only an earlier CA, as kubelets and aggregated API servers do. */
  forEarlierCas?: boolean;
}

const newKeys = (): Promise<webcrypto.CryptoKeyPair> =>
  webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
const pemOf = (key: webcrypto.CryptoKey): string =>
  KeyObject.from(key).export({ type: 'sec1', format: 'pem' }).toString();

function validity(forMs: number): { serialNumber: string; notBefore: Date; notAfter: Date } {
  return {
    serialNumber: `01${randomBytes(15).toString('hex')}`,
    // A client's clock may be behind ours.
    notBefore: new Date(Date.now() - 3.6e6),
    notAfter: new Date(Date.now() + forMs),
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

/** A CA's certificate and key, in PEM. */
interface Authority {
  certificate: string;
  key: string;
}

type Signer = Pick<x509.X509CertificateCreateWithKeyParams, 'issuer' | 'signingKey' | 'signingAlgorithm'>;

/** In a bundle, the first certificate signs. */
const firstIn = (pem: string): x509.X509Certificate =>
  new x509.X509Certificate(x509.PemConverter.decodeFirst(pem));

/** What every certificate that a CA signs takes from it. */
async function signerOf({ certificate, key }: Authority): Promise<Signer & { extensions: x509.Extension[] }> {
  const [ca, caKey] = [firstIn(certificate), createPrivateKey(key)];
  const signingAlgorithm = algorithmOf(caKey);
  const der = caKey.export({ type: 'pkcs8', format: 'der' });
  const keyId = ca.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  return {
    issuer: ca.subjectName,
    signingKey: await webcrypto.subtle.importKey('pkcs8', der, signingAlgorithm, false, ['sign']),
    signingAlgorithm,
    extensions: keyId ? [new x509.AuthorityKeyIdentifierExtension(keyId)] : [],
  };
}

function authorityAt(stem: string): Authority {
  const missing = [`${stem}.crt`, `${stem}.key`].find((path) => !existsSync(path));
  if (missing)
    throw new BatonError(
      'DamagedState',
      `${missing} is missing: restore it, since a new CA would lock every client out`,
    );
  return { certificate: readFileSync(`${stem}.crt`, 'utf8'), key: readFileSync(`${stem}.key`, 'utf8') };
}

/** A new CA. With a `former` one, `crossSigned` is a second certificate for it, which that CA has signed. */
export async function makeCa(
  commonName: string,
  former?: Authority,
  life: CaLife = 'ca',
): Promise<Authority & { crossSigned?: string }> {
  const keys = await newKeys();
  const name = [{ CN: [commonName] }];
  const extensions = [
    new x509.BasicConstraintsExtension(true, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.digitalSignature, true),
    await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
  ];
  const own = await x509.X509CertificateGenerator.createSelfSigned({
    ...validity(lifeMs[life]),
    name,
    keys,
    signingAlgorithm: algorithm,
    extensions,
  });
  const made = { certificate: `${own.toString('pem')}\n`, key: pemOf(keys.privateKey) };
  if (!former) return made;
  const signer = await signerOf(former);
  const crossSigned = await x509.X509CertificateGenerator.create({
    ...validity(lifeMs.ca),
    ...signer,
    subject: name,
    publicKey: keys.publicKey,
    extensions: [...extensions, ...signer.extensions],
  });
  return { ...made, crossSigned: crossSigned.toString('pem') };
}

/** Whether clients accept a CA that the CA at `stem` has signed. */
export function allowsSuccessor(stem: string): boolean {
  const ca = firstIn(authorityAt(stem).certificate);
  return ca.getExtension(x509.BasicConstraintsExtension)?.pathLength !== 0;
}

/** Makes the CA `<stem>.crt` and `<stem>.key`, unless it exists. */
export async function ensureCa(stem: string, commonName: string, life?: CaLife): Promise<void> {
  if (existsSync(`${stem}.crt`)) return;
  const { certificate, key } = await makeCa(commonName, undefined, life);
  replaceFile(`${stem}.key`, key);
  replaceFile(`${stem}.crt`, certificate);
}

async function sign(
  ca: Authority,
  { commonName, group = [], hosts, mutual }: Subject,
  publicKey: webcrypto.CryptoKey | x509.PublicKey,
  forMs: number,
): Promise<string> {
  const signer = await signerOf(ca);
  const { serverAuth, clientAuth } = x509.ExtendedKeyUsage;
  const names = [...new Set(hosts)].map(
    (value): x509.JsonGeneralName => ({ type: isIP(value) ? 'ip' : 'dns', value }),
  );
  const leaf = await x509.X509CertificateGenerator.create({
    ...validity(forMs),
    ...signer,
    // The library would read quotes, backslashes and a leading # in a plain string as its own syntax.
    subject: new x509.Name([
      ...[group].flat().map((utf8String) => ({ O: [{ utf8String }] })),
      { CN: [{ utf8String: commonName }] },
    ]),
    publicKey,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension(
        hosts ? [serverAuth, ...(mutual ? [clientAuth] : [])] : [clientAuth],
      ),
      ...signer.extensions,
      ...(hosts ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  return `${leaf.toString('pem')}\n`;
}

/** The file of the certificates that follow a server's own: those that lead to the earlier CAs, or else the CA's. */
export const chainFileOf = (stem: string): string =>
  existsSync(`${stem}.chain`) ? `${stem}.chain` : `${stem}.crt`;

/**
 * A new certificate from the CA at `stem`, with its key in the same text: one file can be replaced
 * under a running server, and two cannot. A server's certificate is followed by its chain.
 */
export async function issue(
  stem: string,
  subject: Subject,
): Promise<{ certificate: string; key: string; pem: string }> {
  const keys = await newKeys();
  const leaf = await sign(authorityAt(stem), subject, keys.publicKey, lifeMs.leaf);
  const hasChain = subject.hosts || (subject.forEarlierCas && existsSync(`${stem}.chain`));
  const certificate = leaf + (hasChain ? readFileSync(chainFileOf(stem), 'utf8') : '');
  const key = pemOf(keys.privateKey);
  return { certificate, key, pem: certificate + key };
}

/** A new key, and the request for a certificate that goes with it. */
export async function newSigningRequest(): Promise<{ signingRequest: string; key: string }> {
  const keys = await newKeys();
  const request = await x509.Pkcs10CertificateRequestGenerator.create({ keys, signingAlgorithm: algorithm });
  return { signingRequest: request.toString('pem'), key: pemOf(keys.privateKey) };
}

async function provenKeyIn(signingRequest: string): Promise<x509.PublicKey> {
  try {
    const request = new x509.Pkcs10CertificateRequest(signingRequest);
    const { modulusLength = Number.POSITIVE_INFINITY } = request.publicKey.algorithm as {
      modulusLength?: number;
    };
    if (modulusLength >= 2048 && (await request.verify())) return request.publicKey;
  } catch {
    // The library's own words could quote the input, which may be a key that was sent by mistake.
  }
  throw new BatonError(
    'BadRequest',
    'signingRequest: expected a PKCS #10 request in PEM, signed with its own ECDSA key or RSA key of at least 2048 bits',
  );
}

/** A certificate for the key of a signing request. Nothing else is taken from the request. */
export async function answerRequest(
  stem: string,
  signingRequest: string,
  subject: Subject,
  forMs: number,
): Promise<string> {
  return sign(authorityAt(stem), subject, await provenKeyIn(signingRequest), forMs);
}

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
    const fits = ({ type, value }: x509.GeneralName): boolean => type === (isIP(value) ? 'ip' : 'dns');
    return names.every(fits) ? { user, names: names.map(({ value }) => value) } : undefined;
  } catch {
    return undefined;
  }
}

/** Issues a certificate into a file, and returns the file's path. */
export async function issueTo(path: string, stem: string, subject: Subject): Promise<string> {
  replaceFile(path, (await issue(stem, subject)).pem);
  return path;
}
