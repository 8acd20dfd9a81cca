import { rmSync } from 'node:fs';
import { otherSlot } from '../../../../shared/contract/fields.ts';
import { emulatedVersion } from '../../../../shared/contract/flags.ts';
import { using } from '../../../../shared/kube/api.ts';
import { clearLease } from '../../members/leases.ts';
import { findTool } from '../../programs.ts';
import type { Distribution } from '../distribution.ts';
import { copySettings } from '../settings.ts';
import { checkK3s, dataDir } from './flags.ts';
import { hostnameOf } from './isolation.ts';
import { copySkips, keepManifests, takeManifests } from './manifests.ts';
import { server } from './server.ts';
import { initialiseToken } from './token.ts';

/** An agentless k3s server. Each slot has its own data directory, and gets the CAs from the store by the shared token. */
export const k3s: Distribution = {
  stopsAbruptly: true,
  members: () => [server],
  check: (host, { spec }, serving) => checkK3s(host, spec, serving),
  findPrograms: (host, _, version, context) => findTool(host, 'k3s', version, context),
  actsAs: (spec) => emulatedVersion(spec) ?? spec.version,
  initialise: initialiseToken,
  async furnish(site, kept) {
    // Only a restore furnishes the slot that serves, and no takeover follows it.
    const isRestored = site.record.restoring !== undefined;
    if (isRestored) keepManifests(site);
    rmSync(dataDir(site), { recursive: true, force: true });
    if (isRestored) takeManifests(site);
    else copySkips(site);
    await copySettings(site, kept);
  },
  // k3s releases no lease, and exits if it loses one. So they are cleared now, and no sooner.
  async takeOver(site) {
    takeManifests(site);
    const dead = hostnameOf(site.record.name, otherSlot(site.slot));
    await using(site.api(), (api) =>
      Promise.all(
        (server.innerLeases ?? []).map((lease) =>
          clearLease(api, lease, (holder) => holder.split('_')[0] === dead),
        ),
      ),
    );
  },
};
