import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { moveStreamsScript } from '../../bus/move-streams.ts';
import { newSeed, publicKeyOf } from '../../bus/nkeys.ts';
import { directoryOf, type RoleFlags, rolesIn } from '../../bus/role-names.ts';
import { handshakeSeconds, serverSettings } from '../../bus/server-config.ts';
import type { Role } from '../../contract/role.ts';
import { ensureCa, issueTo } from '../../control-plane/pki/certificates.ts';
import { BatonError } from '../../system/errors.ts';
import { listIfPresent, readIfPresent, replaceFile } from '../../system/files.ts';
import { writeStored } from '../../system/stored.ts';
import { loginFiles } from '../login.ts';

export interface NatsConfigOptions extends RoleFlags {
  url: string;
  out: string;
  storeDir: string;
  /** False for nats-server 2.9, which lacks the setting. */
  sync: boolean;
}

function parseUrl(text: string): { host: string; port: number } {
  const [, host, port = '4222'] =
    /^(?:(?:tls|nats):\/\/)?([a-z0-9.-]+)(?::(\d{1,5}))?\/?$/.exec(text.toLowerCase()) ?? [];
  if (!host || Number(port) > 65_535 || Number(port) < 1)
    throw new BatonError('BadRequest', '--url: expected tls://HOST:PORT, as clients will reach the server');
  return { host, port: Number(port) };
}

/** A role keeps its key from one run to the next, so that adding a host locks nobody out. Returns the public key. */
function writeLogin(dir: string, role: Role, url: string, ca: string): string {
  const seed = readIfPresent(join(dir, loginFiles.seed)) ?? newSeed();
  replaceFile(join(dir, loginFiles.seed), seed);
  replaceFile(join(dir, loginFiles.ca), ca);
  writeStored(join(dir, loginFiles.login), { url, role });
  return publicKeyOf(seed);
}

/** Writes a NATS server's config and each role's login. `revoked` are the logins in the directory that the config no longer has. */
export async function writeNatsConfig(
  options: NatsConfigOptions,
): Promise<{ out: string; url: string; roles: Role[]; revoked: string[] }> {
  const { host, port } = parseUrl(options.url);
  const roles = rolesIn(options);
  const out = resolve(options.out);
  const caStem = join(out, 'authority', 'ca');
  if (listIfPresent(out).length > 0 && !existsSync(`${caStem}.crt`))
    throw new BatonError('BadRequest', `--out: ${out} has other files`);

  await ensureCa(caStem, 'baton nats', 'lasting');
  await issueTo(join(out, 'server', 'server.pem'), caStem, { commonName: 'nats', hosts: [host] });
  const [url, ca] = [`tls://${host}:${port}`, readFileSync(`${caStem}.crt`, 'utf8')];
  const users = roles.map((role) => ({
    role,
    login: { nkey: writeLogin(join(out, directoryOf(role)), role, url, ca) },
  }));
  const config = {
    port,
    tls: { cert_file: 'server.pem', key_file: 'server.pem', timeout: handshakeSeconds },
    ...serverSettings(users, options.storeDir, options.sync),
  };
  replaceFile(join(out, 'server', 'nats.conf'), `${JSON.stringify(config, null, 2)}\n`);
  replaceFile(join(out, 'server', 'move-streams.sh'), moveStreamsScript(options.storeDir));

  const logins = roles.map(directoryOf);
  const revoked = listIfPresent(out).filter(
    (name) => !logins.includes(name) && existsSync(join(out, name, loginFiles.login)),
  );
  return { out, url, roles, revoked };
}
