import { existsSync } from 'node:fs';
import { discard } from '../../../host/removal.ts';
import { vaultFiles, vaultUrl } from '../../../host/vault.ts';
import type { Api } from '../../../kube/api.ts';
import { BatonError } from '../../../system/errors.ts';
import { replaceFile } from '../../../system/files.ts';
import { loopback } from '../../../system/ports.ts';
import { writeStored } from '../../../system/stored.ts';
import { listTools } from '../../../tools/index.ts';
import type { GateContext, Member } from '../../members/member.ts';
import { toolPrograms } from '../../members/programs.ts';
import type { Slot } from '../../members/slot.ts';
import { ensureCa, issueTo } from '../../pki/certificates.ts';
import { asRoot, requireKeys, vaultApi } from './api.ts';
import { emptyDatabase, prepareDatabase, table } from './database.ts';

const name = 'openbao';
const health = { ready: [200, 429, 473], uninitialised: 501, sealed: 503 };

/** This file exists from just before the vault is initialised until it has been set up. */
const unfinished = (slot: Slot): string => slot.sharedFile(name, 'unfinished');
export const hasKeys = (slot: Slot): boolean => existsSync(slot.pki(vaultFiles.keys));

async function initialise(slot: Slot, api: Api): Promise<void> {
  if (hasKeys(slot)) {
    throw new BatonError(
      'DamagedState',
      `the vault's database is empty, though it has keys: run \`baton restore ${slot.record.name}\`, or remove ${slot.pki(vaultFiles.keys)} to begin again`,
    );
  }
  replaceFile(unfinished(slot), '');
  // Nothing calls this off: the answer holds the only copy of the keys.
  const made = await api.json<{ keys_base64: string[]; root_token: string }>('/v1/sys/init', {
    method: 'PUT',
    body: { secret_shares: 1, secret_threshold: 1 },
    timeoutMs: 60_000,
  });
  writeStored(slot.pki(vaultFiles.keys), { unsealKey: made.keys_base64[0], rootToken: made.root_token });
}

async function setUp(slot: Slot, api: Api, signal: AbortSignal): Promise<void> {
  const mounts = await asRoot<object>(slot, api, 'sys/mounts', undefined, signal);
  if (!('secret/' in mounts))
    await asRoot(slot, api, 'sys/mounts/secret', { type: 'kv', options: { version: '2' } }, signal);
  // A new mount refuses requests for a moment.
  await asRoot(slot, api, 'secret/config', undefined, signal);
  discard(unfinished(slot));
}

async function probe({ slot, signal, client }: GateContext): Promise<string | undefined> {
  const api = client(name, () => vaultApi(slot));
  const { status } = await api.fetch('/v1/sys/health', { signal });
  if (status === health.uninitialised) await initialise(slot, api);
  if (status === health.sealed) {
    await api.json('/v1/sys/unseal', {
      method: 'PUT',
      body: { key: requireKeys(slot).unsealKey },
      timeoutMs: 30_000,
      signal,
    });
  }
  if (!health.ready.includes(status)) return `/v1/sys/health answered ${status}`;
  if (existsSync(unfinished(slot))) await setUp(slot, api, signal);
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
  async prepare(slot) {
    const url = await prepareDatabase(slot);
    // A crash lost the keys of a vault that was never unsealed, and so holds nothing.
    if (existsSync(unfinished(slot)) && !hasKeys(slot)) await emptyDatabase(slot);
    await ensureCa(slot.pki(vaultFiles.caName), vaultFiles.caName, 'lasting');
    const identity = await issueTo(slot.sharedFile(name, 'server.pem'), slot.pki(vaultFiles.caName), {
      commonName: name,
      hosts: [loopback, 'localhost'],
    });
    const tls = { tls_cert_file: identity, tls_key_file: identity, tls_min_version: 'tls12' };
    const config = {
      storage: { postgresql: { connection_url: url, table, max_parallel: '10' } },
      listener: { tcp: { address: `${loopback}:${slot.port('vault')}`, ...tls } },
      api_addr: vaultUrl(slot.record),
      disable_clustering: true,
      // OpenBao has dropped mlock, and Vault needs privileges for it.
      disable_mlock: true,
    };
    const path = slot.sharedFile(name, 'config.json');
    replaceFile(path, JSON.stringify(config, null, 2));
    return {
      program: slot.program(name).path,
      args: ['server', `-config=${path}`],
      // A library in Vault would otherwise start a D-Bus daemon and leave it behind.
      env: { HOME: slot.sharedFile(name), DBUS_SESSION_BUS_ADDRESS: 'disabled:' },
    };
  },
  gate: { probe },
};
