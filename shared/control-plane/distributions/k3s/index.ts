import { otherSlot } from '../../../contract/fields.ts';
import { using } from '../../../kube/api.ts';
import { clearLease } from '../../members/leases.ts';
import { findTool } from '../../members/programs.ts';
import { Slot } from '../../members/slot.ts';
import type { Distribution } from '../distribution.ts';
import { copySettings } from '../settings.ts';
import { checkK3s } from './flags.ts';
import { hostnameOf } from './isolation.ts';
import { resetManifests, setManifestsAside, takeManifests } from './manifests.ts';
import { server } from './server.ts';
import { initialiseTokens } from './token.ts';
import { awaitTunnels } from './tunnels.ts';
import { removeUnpacked, unpackedBytes } from './unpacked.ts';

/** An agentless k3s server. Each slot has its own data directory, and gets the CAs from the store by the shared token. */
export const k3s: Distribution = {
  stopsAbruptly: true,
  unpackedBytes,
  members: () => [server],
  check: (host, { spec }, serving) => checkK3s(host, spec, serving),
  findPrograms: (host, _, version, context) => findTool(host, 'k3s', version, context),
  initialise: initialiseTokens,
  // The data directory is never removed as a whole: it may hold volumes and other files of the users'.
  async furnish(slot, kept) {
    removeUnpacked(slot);
    // A first start or a restore furnishes the slot that serves, and no takeover follows it.
    if (slot.name === slot.record.activeSlot) resetManifests(slot);
    else setManifestsAside(slot);
    await copySettings(slot, kept);
  },
  async takeOver(slot) {
    const old = new Slot(slot.cluster, otherSlot(slot.name));
    const dead = hostnameOf(slot.record.name, old.name);
    await using(slot.api(), async (api) => {
      try {
        // k3s releases no lease, and exits if it loses one. So they are cleared now, and no sooner.
        await Promise.all(
          (server.innerLeases ?? []).map((lease) =>
            clearLease(api, lease, (holder) => holder.split('_')[0] === dead),
          ),
        );
      } finally {
        takeManifests(slot);
      }
      removeUnpacked(old);
      await awaitTunnels(slot, api);
    });
  },
};
