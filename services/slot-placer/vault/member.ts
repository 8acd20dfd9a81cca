import { existsSync } from 'node:fs';
import { BatonError } from '../../../shared/errors.ts';
import { discard } from '../../../shared/host/removal.ts';
import { vaultFiles, vaultUrl } from '../../../shared/host/vault.ts';
import type { Api } from '../../../shared/kube/api.ts';
import { replaceFile } from '../../../shared/system/files.ts';
import { loopback } from '../../../shared/system/ports.ts';
import { writeStored } from '../../../shared/system/stored.ts';
import { listTools } from '../../../shared/tools/index.ts';
import type { GateContext, Member, Site } from '../members/member.ts';
import { ensureAuthority, issueTo } from '../pki.ts';
import { toolPrograms } from '../programs.ts';
import { asRoot, requireKeys, vaultApi } from './api.ts';
import { emptyDatabase, prepareDatabase, table } from './database.ts';

const name = 'openbao';
const health = { ready: [200, 429, 473], uninitialised: 501, sealed: 503 };

/** It exists from just before the vault is initialised until it has been set up. */
const unfinished = (site: Site): string => site.sharedFile(name, 'unfinished');
const hasKeys = (site: Site): boolean => existsSync(site.pki(vaultFiles.keys));

async function initialise(site: Site, api: Api): Promise<void> {
  if (hasKeys(site)) {
    throw new BatonError(
      'DamagedState',
      `the vault's database is empty, though it has keys: run \`baton restore ${site.record.name}\`, or remove ${site.pki(vaultFiles.keys)} to begin again`,
    );
  }
  replaceFile(unfinished(site), '');
  // Nothing calls this off: the answer holds the only copy of the keys.
  const made = await api.json<{ keys_base64: string[]; root_token: string }>('/v1/sys/init', {
    method: 'PUT',
    body: { secret_shares: 1, secret_threshold: 1 },
    timeoutMs: 60_000,
  });
  writeStored(site.pki(vaultFiles.keys), { unsealKey: made.keys_base64[0], rootToken: made.root_token });
}

async function setUp(site: Site, api: Api, signal: AbortSignal): Promise<void> {
  const mounts = await asRoot<object>(site, api, 'sys/mounts', undefined, signal);
  if (!('secret/' in mounts))
    await asRoot(site, api, 'sys/mounts/secret', { type: 'kv', options: { version: '2' } }, signal);
  // A new mount refuses requests for a moment.
  await asRoot(site, api, 'secret/config', undefined, signal);
  discard(unfinished(site));
}

async function probe({ site, signal, client }: GateContext): Promise<string | undefined> {
  const api = client(name, () => vaultApi(site));
  const { status } = await api.fetch('/v1/sys/health', { signal });
  if (status === health.uninitialised) await initialise(site, api);
  if (status === health.sealed) {
    await api.json('/v1/sys/unseal', {
      method: 'PUT',
      body: { key: requireKeys(site).unsealKey },
      timeoutMs: 30_000,
      signal,
    });
  }
  if (!health.ready.includes(status)) return `/v1/sys/health answered ${status}`;
  if (existsSync(unfinished(site))) await setUp(site, api, signal);
  return undefined;
}

/** OpenBao on Baton's own Postgres. Its gate initialises and unseals it. */
export const vault: Member = {
  name,
  role: 'vault',
  shared: true,
  listens: true,
  ports: ['vault'],
  dials: ['postgres'],
  async findPrograms(host, _, context) {
    const borrowed =
      host.tools.source === 'packages' && !(await listTools(host.tools)).some((tool) => tool.name === name);
    if (borrowed) context.note('no package has OpenBao, so HashiCorp Vault takes its place');
    const [program] = Object.values(await toolPrograms(host, borrowed ? 'vault' : name, context));
    if (!program) throw new BatonError('ProgramUnavailable', 'there is no OpenBao');
    return { [name]: program };
  },
  async prepare(site) {
    const url = await prepareDatabase(site);
    // A crash lost the keys of a vault that was never unsealed, and so holds nothing.
    if (existsSync(unfinished(site)) && !hasKeys(site)) await emptyDatabase(site);
    await ensureAuthority(site.pki(vaultFiles.authority), vaultFiles.authority);
    const identity = await issueTo(site.sharedFile(name, 'server.pem'), site.pki(vaultFiles.authority), {
      commonName: name,
      hosts: [loopback, 'localhost'],
    });
    const tls = { tls_cert_file: identity, tls_key_file: identity, tls_min_version: 'tls12' };
    const config = {
      storage: { postgresql: { connection_url: url, table, max_parallel: '10' } },
      listener: { tcp: { address: `${loopback}:${site.port('vault')}`, ...tls } },
      api_addr: vaultUrl(site.record),
      disable_clustering: true,
      // OpenBao has dropped mlock, and Vault needs privileges for it.
      disable_mlock: true,
    };
    const path = site.sharedFile(name, 'config.json');
    replaceFile(path, JSON.stringify(config, null, 2));
    return {
      program: site.program(name).path,
      args: ['server', `-config=${path}`],
      // A library in Vault would otherwise start a D-Bus daemon and leave it behind.
      env: { HOME: site.sharedFile(name), DBUS_SESSION_BUS_ADDRESS: 'disabled:' },
    };
  },
  gate: { probe },
};
