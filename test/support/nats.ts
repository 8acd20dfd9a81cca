import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { base32nopad } from '@scure/base';
import { execa } from 'execa';
import { nkeys } from 'nats';
import { acceptsConnections } from '../../shared/system/ports.ts';
import { becomes } from '../../shared/system/time.ts';
import { installGo } from '../../shared/tools/go-install.ts';
import { findGo, toolSettings } from '../../shared/tools/index.ts';
import { removeTree } from '../../shared/tools/tree.ts';
import { programsOf } from './programs.ts';

/** A nats-server that is not Baton's. With no `config`, the directory has its nats.conf already. */
export async function startNats(dir, port, config = undefined, version = undefined, stopSignal = 'SIGKILL') {
  mkdirSync(dir, { recursive: true });
  if (config)
    writeFileSync(
      join(dir, 'nats.conf'),
      JSON.stringify({ listen: `127.0.0.1:${port}`, ...config }, null, 2),
    );
  const server = execa((await programsOf('nats-server', version))['nats-server'], ['-c', 'nats.conf'], {
    cwd: dir,
    reject: false,
  });
  if (
    !(await becomes(async () => server.exitCode !== null || acceptsConnections(port), 30_000)) ||
    server.exitCode !== null
  ) {
    server.kill();
    throw new Error(`nats-server did not start: ${(await server).stderr}`);
  }
  return async () => {
    server.kill(stopSignal);
    await server;
  };
}

function jwt(issuer, subject, nats) {
  const part = (data) => Buffer.from(JSON.stringify(data)).toString('base64url');
  const claims = {
    iat: Math.floor(Date.now() / 1000) - 60,
    iss: issuer.getPublicKey(),
    sub: subject.getPublicKey(),
    name: nats.type,
    nats: { ...nats, version: 2 },
  };
  const jti = base32nopad.encode(createHash('sha256').update(part(claims)).digest());
  const signed = `${part({ typ: 'JWT', alg: 'ed25519-nkey' })}.${part({ jti, ...claims })}`;
  return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString('base64url')}`;
}

/** A server's settings for an operator with one account, and the creds file of a user of it. */
export function operatorMode() {
  const [operator, system, account, user] = [
    nkeys.createOperator(),
    nkeys.createAccount(),
    nkeys.createAccount(),
    nkeys.createUser(),
  ];
  const unlimited = (...names) => Object.fromEntries(names.map((name) => [name, -1]));
  const messages = unlimited('subs', 'data', 'payload');
  const limits = { ...messages, ...unlimited('conn', 'leaf', 'imports', 'exports'), wildcards: true };
  const storage = unlimited('mem_storage', 'disk_storage', 'streams', 'consumer');
  const block = (title, text) => `-----BEGIN ${title}-----\n${text}\n------END ${title}------\n`;
  return {
    config: {
      operator: jwt(operator, operator, { type: 'operator' }),
      system_account: system.getPublicKey(),
      resolver: 'MEMORY',
      resolver_preload: {
        [system.getPublicKey()]: jwt(operator, system, { type: 'account', limits }),
        [account.getPublicKey()]: jwt(operator, account, {
          type: 'account',
          limits: { ...limits, ...storage },
        }),
      },
    },
    creds: `${block('NATS USER JWT', jwt(account, user, { type: 'user', ...messages }))}\n${block('USER NKEY SEED', Buffer.from(user.getSeed()).toString())}`,
  };
}

const cliVersion = 'v0.5.0';
const cliPrefix = join(toolSettings().cacheDir, 'test', `natscli-${cliVersion}`);
export const natsCli = join(cliPrefix, 'bin', 'nats');

export async function installNatsCli() {
  if (existsSync(natsCli)) return;
  const scratch = join(cliPrefix, `scratch-${process.pid}`);
  mkdirSync(scratch, { recursive: true });
  const job = { version: cliVersion, prefix: cliPrefix, scratch, onProgress: console.log };
  try {
    await installGo(job, await findGo(job), { module: 'github.com/nats-io/natscli/nats' });
  } finally {
    await removeTree(scratch);
  }
}
