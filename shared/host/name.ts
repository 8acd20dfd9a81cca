import { hostname } from 'node:os';
import * as z from 'zod';
import { dnsLabel } from '../contract/fields.ts';
import { BatonError } from '../system/errors.ts';
import { readStored, writeStored } from '../system/stored.ts';
import type { HostConfig } from './config.ts';
import type { Layout } from './layout.ts';
import { findLogin } from './login.ts';

const stored = z.object({ host: dnsLabel });

/** The host's name on NATS. It is kept, since clusters would be lost if it followed the hostname. */
export function hostName(layout: Layout, config: HostConfig, env = process.env): string {
  const role = findLogin(layout, env)?.role;
  if (role?.kind === 'host') {
    if (config.host && config.host !== role.name)
      throw new BatonError('BadConfig', `host in config.yaml must be that of the NATS login, ${role.name}`);
    return role.name;
  }
  if (config.host) return config.host;
  const path = layout.path('host.json');
  const known = readStored(path, stored.parse)?.host;
  if (known) return known;
  const label = hostname()
    .toLowerCase()
    .replace(/\..*/, '')
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, 63);
  const host = label.replace(/^-|-$/g, '') || 'host';
  writeStored(path, { host });
  return host;
}
