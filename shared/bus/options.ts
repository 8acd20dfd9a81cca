import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { checkServerIdentity } from 'node:tls';
import type { Authenticator, ConnectionOptions } from 'nats';
import { BatonError } from '../system/errors.ts';
import { credsAuthenticator, seedAuthenticator } from './nkeys.ts';

/** The variable that gives each setting. */
export const busVariables = {
  url: 'NATS_URL',
  user: 'NATS_USER',
  password: 'NATS_PASSWORD',
  token: 'NATS_TOKEN',
  credsFile: 'NATS_CREDS',
  nkeyFile: 'NATS_NKEY',
  caFile: 'NATS_CA',
  certFile: 'NATS_CERT',
  keyFile: 'NATS_KEY',
  inboxPrefix: 'NATS_INBOX_PREFIX',
  domain: 'NATS_JS_DOMAIN',
} as const;
type Setting = keyof typeof busVariables;

export type BusAddress = { url: string } & Partial<Record<Setting, string>>;

/** No error shows a value: a secret may have been put where its file's path belongs. */
function read(address: BusAddress, setting: Setting): string | undefined {
  const path = address[setting];
  try {
    return path && readFileSync(path, 'utf8');
  } catch (error) {
    throw new BatonError(
      'BadConfig',
      `the file that ${busVariables[setting]} names cannot be read (${(error as NodeJS.ErrnoException).code})`,
    );
  }
}

function authenticatorOf(address: BusAddress): Authenticator | undefined {
  const setting = address.credsFile ? 'credsFile' : 'nkeyFile';
  const text = read(address, setting);
  if (text === undefined) return undefined;
  try {
    return setting === 'credsFile' ? credsAuthenticator(text) : seedAuthenticator(text);
  } catch {
    throw new BatonError(
      'BadConfig',
      `the file that ${busVariables[setting]} names holds no ${setting === 'credsFile' ? 'NATS credentials' : "user's seed"}`,
    );
  }
}

/** The variables that make up the login, for an error. */
export function loginSettings(address: BusAddress): string {
  const used = (['user', 'password', 'token', 'credsFile', 'nkeyFile', 'certFile'] as const).filter(
    (setting) => address[setting],
  );
  return used.map((setting) => busVariables[setting]).join(' and ') || 'NATS_USER and NATS_PASSWORD';
}

/** For a server that is named by its address, the client would expect a certificate for `localhost`. */
function identityCheck(servers: string[]): typeof checkServerIdentity {
  const addresses = servers.map((each) => each.replace(/:\d+$/, '').replace(/^\[|\]$/g, '')).filter(isIP);
  return (name, certificate) => {
    const expected = name === 'localhost' && addresses.length > 0 ? addresses : [name];
    const failures = expected.map((each) => checkServerIdentity(each, certificate));
    return failures.includes(undefined) ? undefined : failures[0];
  };
}

export function connectionOptions(address: BusAddress): ConnectionOptions {
  const { url, user, password, token, inboxPrefix } = address;
  const ways = (['user', 'token', 'credsFile', 'nkeyFile'] as const).filter((setting) => address[setting]);
  if (ways.length > 1)
    throw new BatonError(
      'BadConfig',
      `${ways.map((way) => busVariables[way]).join(' and ')} are set: choose one`,
    );
  if (!address.certFile !== !address.keyFile)
    throw new BatonError('BadConfig', 'NATS_CERT and NATS_KEY go together');
  const servers = url.split(',').map((each) => each.trim());
  if (!servers.every((each) => /^((nats|tls):\/\/)?([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?\/?$/i.test(each))) {
    throw new BatonError(
      'BadConfig',
      'NATS_URL must be nats://HOST:PORT or tls://HOST:PORT, or several with commas between, and hold no login',
    );
  }
  const tls = { ca: read(address, 'caFile'), cert: read(address, 'certFile'), key: read(address, 'keyFile') };
  // Otherwise the client would send its login in the clear to a server that offers no TLS.
  const needsTls = tls.ca || tls.cert || servers.some((each) => each.startsWith('tls:'));
  const bare = servers.map((each) => each.replace(/^\w+:\/\/|\/$/g, ''));
  return {
    servers: bare,
    user,
    pass: password,
    token,
    inboxPrefix,
    authenticator: authenticatorOf(address),
    ...(needsTls && { tls: Object.assign(tls, { checkServerIdentity: identityCheck(bare) }) }),
  };
}
