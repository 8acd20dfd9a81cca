import { readLocalNats } from '../../bus/address.ts';
import { readHostConfig } from '../config.ts';
import { findLogin } from '../login.ts';
import { liveRecords } from '../record.ts';
import { readRoutes } from '../relay/routes.ts';
import { ownLayout } from '../supervisor/owner.ts';
import { hostTools } from '../tools.ts';

/** Throws unless this release can read the host's state. Other releases run it before they switch to this one. */
export async function checkState(): Promise<void> {
  const layout = await ownLayout();
  hostTools(readHostConfig(layout));
  findLogin(layout, process.env);
  readLocalNats(layout);
  readRoutes(layout.relayRoutes);
  liveRecords(layout);
}
