import type { Rehearsal } from '../../../shared/contract/check.ts';
import type { Intent } from '../../../shared/contract/host.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { minorsBetween } from '../../../shared/contract/version.ts';
import { BatonError } from '../../../shared/errors.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { using } from '../../../shared/kube/api.ts';
import { makePrivateDir } from '../../../shared/system/files.ts';
import { requireSteady } from '../backups/take.ts';
import type { Cluster } from '../cluster.ts';
import { settingsIn } from '../distributions/settings.ts';
import { Site } from '../members/member.ts';
import { stopMember } from '../members/stop.ts';
import { preview } from '../roll/plan.ts';
import { storeOf } from '../stores/index.ts';
import type { Inventory } from './inventory.ts';
import { awaitDiscovery, compare, takeInventory } from './inventory.ts';
import { onAStage, setStage, startOnStage } from './stage.ts';

async function perform(real: Site, intent: Intent, context: CallContext): Promise<Rehearsal> {
  const { signal, note } = context;
  const { cluster, host } = real;
  const {
    plan: { fromVersion, toVersion, ...plan },
    target,
  } = await preview(cluster, intent, context);
  const step = minorsBetween(plan.fromActsAs, plan.toActsAs);
  if (step > 1)
    throw new BatonError(
      'VersionSkew',
      `${toVersion} skips a minor after ${fromVersion}: rehearse one at a time`,
    );

  const seconds = { copy: 0, start: 0, list: 0, total: 0 };
  async function timed<T>(part: keyof typeof seconds, work: () => Promise<T>): Promise<T> {
    const began = performance.now();
    const result = await work();
    seconds[part] = Math.round(performance.now() - began) / 1000;
    return result;
  }

  /** The times that stay are the target's, which goes last. */
  async function read(site: Site): Promise<Inventory> {
    note(`starting ${site.spec.version} on the copy`);
    await timed('start', () => startOnStage(site, signal));
    note(`listing every resource with ${site.spec.version}`);
    const inventory = await using(site.api(), async (api) => {
      await awaitDiscovery(api, host.config.bounds.gate, signal);
      return timed('list', () => takeInventory(api, signal));
    });
    for (const member of site.record.members.filter(({ slot }) => slot).reverse())
      await stopMember(site.cluster, member, { graceMs: 0 });
    return inventory;
  }

  const differences = await timed('total', async () => {
    const copy = await setStage(real, [slotOf(real.record), target], settingsIn(real.file('')), context);
    const site = new Site(copy);
    const store = storeOf(site.spec);
    const load = await store.loader(host, site.spec, context);
    note('copying the data');
    await timed('copy', async () => {
      requireSteady(cluster);
      const dir = site.sharedFile('dump');
      makePrivateDir(dir);
      await store.dump(real, dir, context);
      await load(site, dir, signal);
    });
    // The present programs read the copy first, so that what is written meanwhile does not count as a difference.
    return compare(await read(site), await read(new Site(copy, 'b')));
  });
  return { cluster: cluster.name, fromVersion, toVersion, ...differences, seconds };
}

/** Starts the target on a private copy of the data, and says how it reads that. The real store is only dumped. */
export function rehearse(cluster: Cluster, intent: Intent, context: CallContext): Promise<Rehearsal> {
  const { distribution } = slotOf(cluster.record).spec;
  if (distribution !== 'kubernetes')
    throw new BatonError(
      'NotAllowed',
      `a ${distribution} server cannot be started without its controllers, so only distribution kubernetes can be rehearsed`,
    );
  return onAStage(cluster, context, (call) => perform(new Site(cluster), intent, call));
}
