import { otherSlot } from '../../../../shared/contract/fields.ts';
import { emulatedVersion } from '../../../../shared/contract/flags.ts';
import { using } from '../../../../shared/kube/api.ts';
import { clearLease } from '../../members/leases.ts';
import { Site } from '../../members/member.ts';
import { findTool } from '../../programs.ts';
import type { Distribution } from '../distribution.ts';
import { copySettings } from '../settings.ts';
import { checkK3s } from './flags.ts';
import { hostnameOf } from './isolation.ts';
import { holdManifests, resetManifests, takeManifests } from './manifests.ts';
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
  actsAs: (spec) => emulatedVersion(spec) ?? spec.version,
  initialise: initialiseTokens,
  // The data directory is never removed as a whole: it may hold volumes and other files of the users'.
  async furnish(site, kept) {
    removeUnpacked(site);
    // A first start or a restore furnishes the slot that serves, and no takeover follows it.
    if (site.slot === site.record.activeSlot) resetManifests(site);
    else holdManifests(site);
    await copySettings(site, kept);
  },
  async takeOver(site) {
    const old = new Site(site.cluster, otherSlot(site.slot));
    const dead = hostnameOf(site.record.name, old.slot);
    await using(site.api(), async (api) => {
      try {
        // k3s releases no lease, and exits if it loses one. So they are cleared now, and no sooner.
        await Promise.all(
          (server.innerLeases ?? []).map((lease) =>
            clearLease(api, lease, (holder) => holder.split('_')[0] === dead),
          ),
        );
      } finally {
        takeManifests(site);
      }
      removeUnpacked(old);
      await awaitTunnels(site, api);
    });
  },
};
