import { constants, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureContext, type SecureContext, type SecureContextOptions } from 'node:tls';
import { idsIn } from '../../../shared/host/credential-files.ts';
import type { Course } from '../../../shared/host/terminator/protocol.ts';
import { certificatesIn } from '../../../shared/system/pem.ts';
import { chooser } from './named-certificates.ts';
import { openSslOptions } from './tls-settings.ts';

/**
 * What the terminator shows a server. `proxy` makes it believe the request headers. `unfit` is a
 * certificate that it rejects, so that it treats the request as it would the client's own bad one.
 */
export type Credential = 'proxy' | 'none' | 'unfit';

export interface Keys {
  forClients: SecureContextOptions;
  /** The context for a client that asks for a name, if that has a certificate of its own. */
  forName(name: string): SecureContext | undefined;
  forServers: Record<Credential, SecureContext>;
  /** The common name in the certificate that every front of the cluster shows as a proxy. */
  proxyName: string | undefined;
  /** The CAs of users, and those of authenticating proxies. */
  cas: { users: X509Certificate[]; proxies: X509Certificate[] };
}

type Source = Pick<Course, 'keys' | 'tls' | 'revocations'>;

const read = (path: string): string => readFileSync(path, 'utf8');

function keysFrom({ keys: files, tls }: Source): Keys {
  // As in Go, a CA need not be a root.
  const allowPartialTrustChain = true;
  const serving = read(files.serving);
  const showing = (pem?: string): SecureContext =>
    createSecureContext({
      allowPartialTrustChain,
      minVersion: 'TLSv1.2',
      ca: read(files.serverCa),
      cert: pem,
      key: pem,
    });
  const forClients = {
    ...openSslOptions(tls),
    allowPartialTrustChain,
    ca: [files.clientCa, files.requestHeaderCa ?? []].flat().map(read),
    cert: serving,
    key: serving,
    // No session is resumed: one would have lost its chain, and be `authorized` even without a certificate.
    secureOptions: constants.SSL_OP_NO_TICKET,
  };
  const named = files.named.map(({ certificate, key, names }) => {
    const cert = read(certificate);
    return {
      leaf: new X509Certificate(cert),
      context: createSecureContext({ ...forClients, cert, key: read(key) }),
      names,
    };
  });
  return {
    forClients,
    forName: chooser(new X509Certificate(serving), named),
    // A serving certificate is not good for a client, whichever CA has signed it.
    forServers: { proxy: showing(read(files.proxy)), none: showing(), unfit: showing(serving) },
    proxyName: /^CN=(.+)$/m.exec(new X509Certificate(read(files.proxy)).subject)?.[1],
    cas: { users: certificatesIn(files.clientCa), proxies: certificatesIn(files.requestHeaderCa) },
  };
}

function contentOf({ keys: { named, ...single }, tls }: Source): string {
  const paths = [...Object.values(single), ...named.flatMap(({ certificate, key }) => [certificate, key])];
  return JSON.stringify([tls, named, paths.map(read)]);
}

export class Keyring {
  keys: Keys | undefined;
  /** The ids of the revoked credentials. */
  revoked = new Set<string>();
  #source: Source | undefined;
  /** The keys in use, and those that were read ahead, by the content of their files. */
  #read = new Map<string, Keys>();

  readRevocations(source = this.#source): void {
    if (source?.revocations) this.revoked = new Set(idsIn(source.revocations, 'revoked'));
  }

  /** Reads the files again. If it throws, the keys are as they were. */
  load(source = this.#source): void {
    if (!source) return;
    this.readRevocations(source);
    const content = contentOf(source);
    const keys = this.#read.get(content) ?? keysFrom(source);
    if (keys !== this.keys) this.#read = new Map([[content, keys]]);
    [this.keys, this.#source] = [keys, source];
  }

  /** The keys that will be loaded next. They do not come into use yet. */
  readAhead(source: Source): Keys {
    const content = contentOf(source);
    const keys = this.#read.get(content) ?? keysFrom(source);
    this.#read = new Map([...this.#read].filter(([, each]) => each === this.keys)).set(content, keys);
    return keys;
  }
}
