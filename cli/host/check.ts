import { readRoutes } from '../../services/front-agent/relay/relay.ts';
import { readLocalNats } from '../../shared/bus/address.ts';
import { readHostConfig } from '../../shared/host/config.ts';
import { findLogin } from '../../shared/host/login.ts';
import { liveRecords } from '../../shared/host/record.ts';
import { hostTools } from '../../shared/host/tools.ts';
import { ownLayout } from '../local/owner.ts';

/** Throws unless this release can read the host's state. Other releases run it before they switch to this one. */
export async function run(): Promise<void> {
  const layout = await ownLayout();
  hostTools(readHostConfig(layout));
  findLogin(layout, process.env);
  readLocalNats(layout);
  readRoutes(layout.relayRoutes);
  liveRecords(layout);
}
