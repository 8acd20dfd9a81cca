import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { findFreePort } from '../../shared/system/ports.ts';
import { startNats } from './nats.ts';

export const boot = (baton) => baton.json('up', '--detach', '--no-restart');

/** Starts a NATS with logins, a scheduler and two hosts, and gives `desk` the operator's login. `flags` are for `nats-config`. */
export async function startTwoHosts({ desk, scheduler, north, south }, configOf, ...flags) {
  const [out, port] = [desk.layout.path('nats-config'), await findFreePort()];
  const url = `tls://127.0.0.1:${port}`;
  await desk.json('nats-config', '--url', url, '--out', out, '--host', 'north', 'south', ...flags);
  const stopNats = await startNats(join(out, 'server'), port);
  for (const [login, baton] of Object.entries({ scheduler, 'host-north': north, 'host-south': south })) {
    baton.configure(configOf(baton));
    cpSync(join(out, login), baton.layout.path('nats-login'), { recursive: true });
    await boot(baton);
  }
  desk.env.BATON_NATS_LOGIN = join(out, 'operator-admin');
  return { port, stopNats };
}
