import { spawnSync } from 'node:child_process';
import { createCipheriv, createDecipheriv, createHash, pbkdf2Sync, randomBytes } from 'node:crypto';
import { existsSync, readFileSync, statSync, utimesSync } from 'node:fs';
import { resolve } from 'node:path';
import { sleep } from '../../../shared/system/time.ts';
import { fatal, log, programs, write } from './process.ts';

const authorities = {
  ClientCA: 'client-ca',
  ServerCA: 'server-ca',
  RequestHeaderCA: 'request-header-ca',
  ETCDServerCA: 'etcd/server-ca',
  ETCDPeerCA: 'etcd/peer-ca',
};
/** The shared files, by their names in the store. */
const shared = {
  ...Object.fromEntries(
    Object.entries(authorities).flatMap(([name, stem]) => [
      [name, `tls/${stem}.crt`],
      [`${name}Key`, `tls/${stem}.key`],
    ]),
  ),
  ServiceKey: 'tls/service.key',
  PasswdFile: 'cred/passwd',
  IPSECKey: 'cred/ipsec.psk',
  EncryptionConfig: 'cred/encryption-config.json',
};
const failure = 'preparing server: failed to bootstrap cluster data';
const keyOf = (password) => `/bootstrap/${createHash('sha256').update(password).digest('hex').slice(0, 12)}`;
const stretch = (password, salt) => pbkdf2Sync(password, salt, 4096, 32, 'sha1');

function seal(password, value) {
  const [salt, nonce] = [randomBytes(8).toString('hex'), randomBytes(12)];
  const cipher = createCipheriv('aes-256-gcm', stretch(password, salt), nonce);
  const parts = [nonce, cipher.update(JSON.stringify(value)), cipher.final(), cipher.getAuthTag()];
  return `${salt}:${Buffer.concat(parts).toString('base64')}`;
}

function unseal(password, text) {
  const [salt, encoded] = text.split(':');
  const bytes = Buffer.from(encoded, 'base64');
  const cipher = createDecipheriv('aes-256-gcm', stretch(password, salt), bytes.subarray(0, 12));
  cipher.setAuthTag(bytes.subarray(-16));
  return JSON.parse(Buffer.concat([cipher.update(bytes.subarray(12, -16)), cipher.final()]));
}

/** k3s's client waits for a store that is down, without a word. */
async function etcdctl({ flags }, command, input) {
  const options = { endpoints: 'endpoint', cacert: 'cafile', cert: 'certfile', key: 'keyfile' };
  const args = Object.entries(options)
    .map(([ours, its]) => `--${ours}=${flags.one(`datastore-${its}`) ?? ''}`)
    .filter((arg) => !arg.endsWith('='));
  const program = ['--pdeathsig', 'KILL', programs.etcdctl];
  const line = [...program, ...args, '--command-timeout=1s', '-w=json', ...command];
  for (; ; await sleep(100)) {
    const { status, stdout, stderr, error } = spawnSync('setpriv', line, { input, encoding: 'utf8' });
    if (status === 0) return JSON.parse(stdout);
    if (!/deadline exceeded/.test(stderr)) fatal(`${failure}: ${error?.message ?? stderr.trim()}`);
  }
}

/** Kine has no plain put or delete: it knows only these shapes of transaction. */
async function swap(settings, key, revision, operation) {
  const script = `mod("${key}") = "${revision}"\n\n${operation}\n\n${revision ? `get ${key}\n` : ''}\n`;
  return (await etcdctl(settings, ['txn'], script)).succeeded;
}

async function find(settings, key, doing) {
  const { kvs = [] } = await etcdctl(settings, ['get', '--prefix', '/bootstrap']);
  const found = kvs.find((each) => atob(each.key) === key);
  if (kvs.length > 0 && !found)
    fatal(`${doing}: bootstrap data already found and encrypted with different token`);
  return found && { revision: found.mod_revision, value: atob(found.value ?? '') };
}

function reconcile(stored) {
  const files = Object.entries(stored).map(([name, { Content, Timestamp }]) => ({
    path: shared[name],
    content: Buffer.from(Content, 'base64').toString(),
    time: Date.parse(Timestamp),
  }));
  log('info', 'Reconciling bootstrap data between datastore and disk');
  const stale = files.filter(
    ({ path, content }) => !existsSync(path) || readFileSync(path, 'utf8') !== content,
  );
  const newer = stale.filter(({ path, time }) => existsSync(path) && statSync(path).mtimeMs - time >= 3000);
  if (newer.length > 0 && ['cred', 'tls/etcd'].every(existsSync))
    fatal(
      `${newer.map(({ path }) => resolve(path)).join(', ')} newer than datastore and could cause a cluster outage. Remove the file(s) from disk and restart to be recreated from datastore.`,
    );
  for (const { path, content, time } of stale) {
    write(path, content);
    utimesSync(path, new Date(time), new Date(time));
  }
}

/** Whether the store had the cluster's files. If it had not, we now hold its lock. */
export async function load(settings, password) {
  const key = keyOf(password);
  for (let tries = 1; ; tries++, await sleep(1000)) {
    const found = await find(settings, key, failure);
    if (found?.value) {
      reconcile(unseal(password, found.value));
      return true;
    }
    if (!found && (await swap(settings, key, 0, `put ${key} ""`))) {
      log('info', 'Bootstrap key locked for initial create');
      return false;
    }
    log('info', 'Bootstrap key is locked - waiting for data to be populated by another server');
    if (found && tries % 5 === 0) await swap(settings, key, found.revision, `del ${key}`);
  }
}

export async function save(settings, password) {
  log('info', 'Saving cluster bootstrap data to datastore');
  const key = keyOf(password);
  const files = Object.fromEntries(
    Object.entries(shared)
      .filter(([, path]) => existsSync(path))
      .map(([name, path]) => [
        name,
        { Timestamp: statSync(path).mtime, Content: readFileSync(path, 'base64') },
      ]),
  );
  const found = await find(settings, key, 'starting kubernetes: failed to start cluster');
  if (!found?.value) await swap(settings, key, found?.revision ?? 0, `put ${key} "${seal(password, files)}"`);
}
