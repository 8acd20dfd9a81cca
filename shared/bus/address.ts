import { z } from 'zod';
import { BatonError } from '../errors.ts';
import type { Layout } from '../host/layout.ts';
import { loopback } from '../system/ports.ts';
import { readStored } from '../system/stored.ts';
import type { BusAddress } from './connection.ts';

const localNats = z.object({
  port: z.number(),
  passwords: z.object({ operator: z.string(), service: z.string() }),
});

/** The NATS that `baton up` runs. */
export type LocalNats = z.infer<typeof localNats>;
export type Role = keyof LocalNats['passwords'];

export function localNatsPath(layout: Layout): string {
  return layout.path('nats', 'access.json');
}

export function readLocalNats(layout: Layout): LocalNats | undefined {
  return readStored(localNatsPath(layout), localNats.parse);
}

export function localAddress({ port, passwords }: LocalNats, role: Role): Required<BusAddress> {
  return { url: `nats://${loopback}:${port}`, user: role, password: passwords[role] };
}

/** The NATS that the environment names, or else this host's own. */
export function busAddress(layout: Layout, role: Role, env: NodeJS.ProcessEnv): BusAddress {
  const named = env.NATS_URL
    ? { url: env.NATS_URL, user: env.NATS_USER, password: env.NATS_PASSWORD }
    : undefined;
  if (named && role === 'operator') return named;
  const local = readLocalNats(layout);
  const own = local && localAddress(local, role);
  // A shell that has run `baton env` holds the operator's login, which is too weak for a service.
  const address = named && named.url !== own?.url ? named : own;
  if (address) return address;
  throw new BatonError(
    'NotRunning',
    `Baton is not running in ${layout.root}: run \`baton up\`, or set NATS_URL`,
  );
}
