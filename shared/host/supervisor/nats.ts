import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import { accountsFor, type User } from '../../bus/accounts.ts';
import { type LocalNats, type LocalUser, localNatsPath, readLocalNats } from '../../bus/address.ts';
import { serverSettings } from '../../bus/server-config.ts';
import type { Role } from '../../contract/role.ts';
import { compareVersions, minorsBetween } from '../../contract/version.ts';
import type { Caller } from '../../system/caller.ts';
import { BatonError } from '../../system/errors.ts';
import { readIfPresent, replaceFile } from '../../system/files.ts';
import { canBind, findFreePort, loopback } from '../../system/ports.ts';
import { readStored, writeStored } from '../../system/stored.ts';
import { becomes } from '../../system/time.ts';
import { ensureTool, type Tool } from '../../tools/index.ts';
import type { HostConfig } from '../config.ts';
import type { Layout } from '../layout.ts';
import { hostTools } from '../tools.ts';
import { linkGlobalStreams } from './nats-store.ts';

/** A server that was killed may hold its port a moment longer. */
const portBoundMs = 500;

/** The port and passwords are chosen once, so that what `baton env` printed stays true. */
async function access(layout: Layout, config: HostConfig): Promise<LocalNats> {
  const known = readLocalNats(layout);
  const secret = (): string => randomBytes(24).toString('hex');
  const local = {
    port: config.natsPort ?? known?.port ?? (await findFreePort()),
    passwords: known?.passwords ?? { operator: secret(), scheduler: secret(), host: secret() },
  };
  if (!(await becomes(() => canBind(local.port), portBoundMs))) {
    throw new BatonError(
      'PortTaken',
      `NATS's port ${local.port} is in use: free it, or set natsPort in ${layout.path('config.yaml')}`,
    );
  }
  if (local.port !== known?.port) writeStored(localNatsPath(layout), local);
  return local;
}

function usersOf({ passwords }: LocalNats, host: string): User[] {
  const roles: Record<LocalUser, Role> = {
    operator: { kind: 'operator', name: 'operator' },
    scheduler: { kind: 'scheduler' },
    host: { kind: 'host', name: host },
  };
  return Object.entries(roles).map(([user, role]) => ({
    role,
    login: { user, password: passwords[user as LocalUser] },
    isSole: user === 'operator',
  }));
}

const configText = (config: object): string => `${JSON.stringify(config, null, 2)}\n`;

const lastRun = z.object({ version: z.string() });
const lastRunPath = (layout: Layout): string => layout.path('nats', 'version.json');

/**
 * The user's own nats-server, or else this release's. But if a later release has run a later minor, that one stays, since
 * an earlier minor may be unable to read what it has stored.
 */
export async function findServer(layout: Layout, config: HostConfig, caller: Caller): Promise<Tool> {
  const find = (version?: string): Promise<Tool> =>
    ensureTool({ name: 'nats-server', version }, hostTools(config), caller);
  const usual = await find();
  const last = readStored(lastRunPath(layout), lastRun.parse)?.version;
  return usual.origin !== 'own' && last && minorsBetween(usual.version, last) > 0 ? find(last) : usual;
}

/** Whether the config of Baton's own NATS has other accounts or rights than this release gives, and a new server is at hand. */
export async function natsIsOutdated(
  layout: Layout,
  config: HostConfig,
  host: string,
  caller: Caller,
): Promise<boolean> {
  const [local, text] = [readLocalNats(layout), readIfPresent(layout.path('nats', 'nats.conf'))];
  if (!local || !text) return false;
  // The accounts are the last block of the file.
  if (text.endsWith(configText({ accounts: accountsFor(usersOf(local, host)) }).slice(1))) return false;
  await findServer(layout, config, caller);
  return true;
}

/** Writes the config of Baton's own NATS, and returns its command line. */
export async function prepareNats(
  layout: Layout,
  config: HostConfig,
  host: string,
  caller: Caller,
): Promise<[string, ...string[]]> {
  const { version, programs, origin } = await findServer(layout, config, caller);
  const path = layout.path('nats', 'nats.conf');
  const local = await access(layout, config);
  const text = configText({
    listen: `${loopback}:${local.port}`,
    ...serverSettings(usersOf(local, host), layout.path('nats'), compareVersions(version, 'v2.10.0') >= 0),
  });
  linkGlobalStreams(layout);
  // A restart should need no room on the disk.
  if (readIfPresent(path) !== text) replaceFile(path, text);
  if (origin !== 'own' && readStored(lastRunPath(layout), lastRun.parse)?.version !== version)
    writeStored(lastRunPath(layout), { version });
  return [programs['nats-server'] ?? 'nats-server', '--config', path];
}
