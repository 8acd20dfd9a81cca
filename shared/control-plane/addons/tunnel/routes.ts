// The relay's two routes for a cluster's tunnel server: from the agents to it, and from it to the front.

import { networkDefaults } from '../../../contract/network.ts';
import { bindingsOf, frontAddress } from '../../../host/record.ts';
import type { Binding } from '../../../host/relay/binding.ts';
import { nameOf } from '../../../host/relay/binding.ts';
import { loopback } from '../../../system/ports.ts';
import type { Host } from '../../host.ts';
import { leasePorts } from '../../members/ports.ts';
import type { Slot } from '../../members/slot.ts';

export const agentsRoute = (cluster: string): string => `${cluster}/tunnel`;
const frontRoute = (cluster: string): string => `${cluster}/tunnel-api`;

async function keepRoute(
  { relay }: Host,
  route: string,
  [own, ...also]: Binding[],
  backend: string,
): Promise<void> {
  if (!own) return;
  const open = await relay.find(route);
  const listens = open && [open, ...(open.also ?? [])].map(nameOf).join();
  if (listens !== [own, ...also].map(nameOf).join()) await relay.send('open', { route, ...own, also });
  if (open?.backend !== backend) await relay.send('set', { route, backend });
}

/** Before the tunnel server starts, since it is told this port. An open route has its port already. */
export async function leaseFrontRoute(slot: Slot): Promise<void> {
  const { host, record } = slot;
  const isOpen = await host.relay.find(frontRoute(record.name)).catch(() => true);
  if (!isOpen || !record.shared.ports.tunnelApi)
    await leasePorts(slot, { ports: ['tunnelApi'], shared: true });
}

export async function openTunnelRoutes(slot: Slot): Promise<void> {
  const { host, record, spec } = slot;
  const port = spec.network?.tunnelPort ?? networkDefaults.tunnelPort;
  if (!(await host.relay.find(agentsRoute(record.name))))
    await host.ledger.assign(record.name, [['tunnelAgents', port]]);
  const front = frontAddress(record);
  const local = { address: loopback, port: slot.port('tunnelApi') };
  await keepRoute(host, frontRoute(record.name), [local], `${front.host}:${front.port}`);
  const addresses = new Set(bindingsOf(record).map(({ address }) => address));
  const bindings = [...addresses].map((address) => ({ address, port }));
  await keepRoute(host, agentsRoute(record.name), bindings, `${loopback}:${slot.port('tunnel')}`);
}

export async function closeTunnelRoutes({ host, record }: Slot): Promise<void> {
  if (!(await host.relay.find(frontRoute(record.name)))) return;
  await host.relay.send('close', { route: agentsRoute(record.name) });
  await host.ledger.release(record.name, 'tunnelAgents');
  await host.relay.send('close', { route: frontRoute(record.name) });
}
