import * as z from 'zod';
import { inboxOf } from '../contract/role.ts';
import type { Layout } from '../host/layout.ts';
import { findLogin } from '../host/login.ts';
import { BatonError } from '../system/errors.ts';
import { loopback } from '../system/ports.ts';
import { readStored } from '../system/stored.ts';
import { type BusAddress, busVariables } from './options.ts';

const localNats = z.object({
  port: z.number(),
  passwords: z.object({ operator: z.string(), scheduler: z.string(), host: z.string() }),
});
/** The NATS that `baton up` runs. */
export type LocalNats = z.infer<typeof localNats>;
export type LocalUser = keyof LocalNats['passwords'];

export function localNatsPath(layout: Layout): string {
  return layout.path('nats', 'access.json');
}

export function readLocalNats(layout: Layout): LocalNats | undefined {
  return readStored(localNatsPath(layout), localNats.parse);
}

function localAddress({ port, passwords }: LocalNats, user: LocalUser): BusAddress {
  const inboxPrefix = user === 'scheduler' ? inboxOf({ kind: user }) : undefined;
  return { url: `nats://${loopback}:${port}`, user, password: passwords[user], inboxPrefix };
}

/** On Baton's own NATS, only the user `operator` can ask the scheduler for anything. */
export function soleLoginAt(layout: Layout, { password }: BusAddress): LocalUser | undefined {
  return password && password === readLocalNats(layout)?.passwords.scheduler ? 'operator' : undefined;
}

export function addressIn(env: NodeJS.ProcessEnv): BusAddress | undefined {
  const settings = Object.entries(busVariables).map(([setting, variable]) => [
    setting,
    env[variable] || undefined,
  ]);
  return env.NATS_URL ? { ...Object.fromEntries(settings), url: env.NATS_URL } : undefined;
}

/** The NATS that the environment names, or else the one of this host's login, or else this host's own. */
export function busAddress(layout: Layout, user: LocalUser, env: NodeJS.ProcessEnv): BusAddress {
  const named = addressIn(env);
  if (named && user === 'operator') return named;
  const local = readLocalNats(layout);
  const own = findLogin(layout, env)?.address ?? (local && localAddress(local, user));
  // A shell that has run `baton env` holds an operator's login, which is too weak for a service.
  const address = named && named.url !== own?.url ? named : own;
  if (address) return address;
  throw new BatonError(
    'NotRunning',
    `Baton is not running in ${layout.root}: run \`baton up\`, or set NATS_URL`,
  );
}
