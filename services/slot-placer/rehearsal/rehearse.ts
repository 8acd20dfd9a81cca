import type { Rehearsal } from '../../../shared/contract/check.ts';
import type { SlotChange } from '../../../shared/contract/operation.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { minorsBetween } from '../../../shared/contract/version.ts';
import { settingsIn } from '../../../shared/control-plane/distributions/settings.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { stopMember } from '../../../shared/control-plane/members/stop.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { using } from '../../../shared/kube/api.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { makePrivateDir } from '../../../shared/system/files.ts';
import { pkiOf, requireSteady } from '../backups/take.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { preview } from '../roll/plan.ts';
import { awaitDiscovery, compare, type Inventory, takeInventory } from './inventory.ts';
import { onAStage, setStage, startOnStage } from './stage.ts';

async function perform(real: Slot<Cluster>, change: SlotChange, context: CallContext): Promise<Rehearsal> {
  const { signal, note } = context;
  const { cluster, host } = real;
  const {
    plan: { fromVersion, toVersion, ...plan },
    target,
  } = await preview(cluster, change, context);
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
  async function read(slot: Slot<Cluster>): Promise<Inventory> {
    note(`starting ${slot.spec.version} on the copy`);
    await timed('start', () => startOnStage(slot, signal));
    note(`listing every resource with ${slot.spec.version}`);
    const inventory = await using(slot.api(), async (api) => {
      await awaitDiscovery(api, host.config.bounds.gate, signal);
      return timed('list', () => takeInventory(api, signal));
    });
    for (const member of slot.record.members.filter(({ slot }) => slot).reverse())
      await stopMember(slot.cluster, member, { graceMs: 0 });
    return inventory;
  }

  const differences = await timed('total', async () => {
    const files = { settings: settingsIn(real.file('')), pki: pkiOf(real) };
    const copy = await setStage(real, [slotOf(real.record), target], files, context);
    const slot = new Slot(copy);
    const store = storeOf(slot.spec);
    const load = await store.loader(host, slot.spec, context);
    note('copying the data');
    await timed('copy', async () => {
      requireSteady(cluster);
      const dir = slot.sharedFile('dump');
      makePrivateDir(dir);
      await store.dump(real, dir, context);
      await load(slot, dir, signal);
    });
    // The present programs read the copy first, so that what is written meanwhile does not count as a difference.
    return compare(await read(slot), await read(new Slot(copy, 'b')));
  });
  return { cluster: cluster.name, fromVersion, toVersion, ...differences, seconds };
}

/** Starts the target on a private copy of the data, and says how it reads that. The real store is only dumped. */
export function rehearse(cluster: Cluster, change: SlotChange, context: CallContext): Promise<Rehearsal> {
  const { distribution } = slotOf(cluster.record).spec;
  if (distribution !== 'kubernetes')
    throw new BatonError(
      'NotAllowed',
      `a ${distribution} server cannot be started without its controllers, so only distribution kubernetes can be rehearsed`,
    );
  return onAStage(cluster, context, (call) => perform(new Slot(cluster), change, call));
}
