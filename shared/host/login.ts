import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import * as z from 'zod';
import { dnsLabel } from '../contract/fields.ts';
import { inboxOf, type Role } from '../contract/role.ts';
import { BatonError } from '../system/errors.ts';
import { readStored } from '../system/stored.ts';
import type { Layout } from './layout.ts';

export const loginFiles = { login: 'login.json', seed: 'seed.nk', ca: 'ca.crt' } as const;

const stored = z.object({
  url: z.string(),
  role: z.union([
    z.object({ kind: z.literal('scheduler') }),
    z.object({ kind: z.enum(['host', 'operator', 'roller', 'reader']), name: dnsLabel }),
  ]),
});

/** One role's directory, as `baton nats-config` writes it. */
export interface Login {
  role: Role;
  address: { url: string; nkeyFile: string; caFile: string; inboxPrefix: string };
}

/** The login that BATON_NATS_LOGIN names, or else the one in the state directory. */
export function findLogin(layout: Layout, env: NodeJS.ProcessEnv): Login | undefined {
  const dir = resolve(env.BATON_NATS_LOGIN || layout.path('nats-login'));
  if (!env.BATON_NATS_LOGIN && !existsSync(dir)) return undefined;
  const found = readStored(join(dir, loginFiles.login), stored.parse);
  if (!found)
    throw new BatonError(
      'BadConfig',
      `${dir} has no ${loginFiles.login}: it must be a role's directory from \`baton nats-config\``,
    );
  const { url, role } = found;
  return {
    role,
    address: {
      url,
      nkeyFile: join(dir, loginFiles.seed),
      caFile: join(dir, loginFiles.ca),
      inboxPrefix: inboxOf(role),
    },
  };
}
