// Moves a cluster's data to its next store, under the server that serves. The record's `storeChange` is the journal.

import { randomUUID } from 'node:crypto';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { vault } from '../../../shared/control-plane/addons/vault/member.ts';
import { casualty } from '../../../shared/control-plane/members/guard.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { storeMembers } from '../../../shared/control-plane/stack.ts';
import { checkNextStore, transferBetween } from '../../../shared/control-plane/stores/change/index.ts';
import { OtherStore, withStore } from '../../../shared/control-plane/stores/change/other-store.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { markForNew } from '../../../shared/control-plane/stores/ownership.ts';
import { hostName } from '../../../shared/host/name.ts';
import { newStoreDir, storeTitle } from '../../../shared/host/record/store-dirs.ts';
import type { Programs, StoreSetup } from '../../../shared/host/record.ts';
import { BatonError, messageOf } from '../../../shared/system/errors.ts';
import { prepareToCompute } from '../../../shared/system/heap.ts';
import { redact } from '../../../shared/system/redact.ts';
import { timestamp, unlessAborted } from '../../../shared/system/time.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { endStoreChange } from './end.ts';
import { exchangeStores } from './exchange.ts';
import { whileHeld } from './hold.ts';
import { markLeftDatabases } from './left.ts';

async function setupOf(
  serving: Slot,
  spec: ClusterSpec,
  programs: Programs,
  signal: AbortSignal,
): Promise<StoreSetup> {
  const { layout, config } = serving.host;
  const { store, storeQuota } = spec;
  const keepers = storeMembers(withStore(serving.config, spec)).filter(({ data }) => data);
  const ownership = storeOf(spec).ownership?.(spec);
  return {
    store,
    storeQuota,
    programs,
    dirs: Object.fromEntries(keepers.map(({ name }) => [name, newStoreDir(name)])),
    database: storeOf(spec).placeOf?.(spec),
    owner: ownership && (await markForNew(ownership, hostName(layout, config), signal)),
  };
}

async function transferAndSwitch(serving: Slot, context: CallContext): Promise<void> {
  const { cluster, spec } = serving;
  const next = new OtherStore(serving);
  const transfer = transferBetween(spec.store, next.spec.store);
  const formerDatabase = storeOf(spec).placeOf?.(spec);
  const titles = {
    fromStore: storeTitle(spec, cluster.record.shared.programs),
    toStore: storeTitle(next.spec, cluster.record.storeChange?.other.programs ?? {}),
  };
  await transfer.run(serving, next, context, async (finish) => {
    context.note(`switching to ${titles.toStore}`);
    const began = performance.now();
    await whileHeld(serving, async (held) => {
      // A query to a Postgres that has gone silent cannot be called off.
      await unlessAborted(finish(held), held);
      // Upkeep may be starting a member of the old store that has died, and would do so under the new store's names.
      const spares = storeMembers(next.config).map((member) => next.spare(member));
      const dead = casualty(serving, storeMembers(serving.config)) ?? casualty(next, spares);
      if (dead) throw dead;
      cluster.updateRoll(({ findings }, draft) => {
        exchangeStores(draft, transfer.leavesFormer, formerDatabase);
        Object.assign(findings, titles);
        // A recovery finds the store through the last backup, so the schedule takes one as soon as the roll has ended.
        draft.backups = { ...draft.backups, scheduledAt: timestamp(0) };
      });
    });
    const storeHeldSeconds = Math.round(performance.now() - began) / 1000;
    cluster.updateRoll(({ findings }) => Object.assign(findings, { storeHeldSeconds }));
  });
}

/** Does nothing unless the roll is to change the store and has not yet. After a crash before the commit, it begins anew. */
export async function changeStore(cluster: Cluster, context: CallContext): Promise<void> {
  const { target, findings } = cluster.roll;
  if (!target?.nextStore) return;
  prepareToCompute();
  await endStoreChange(cluster);
  if (findings.toStore) return;

  const serving = new Slot(cluster);
  try {
    await checkNextStore(serving, target.spec);
    const other = await setupOf(serving, target.spec, target.nextStore, context.signal);
    cluster.update((draft) => Object.assign(draft, { storeChange: { id: randomUUID(), other } }));
    await cluster.tending(vault.name).cancel('the store is being changed');
    await transferAndSwitch(serving, context);
  } catch (error) {
    if (error instanceof BatonError) throw error;
    throw new BatonError('StoreChangeFailed', `the store could not be changed: ${redact(messageOf(error))}`, {
      cause: error,
    });
  }
  await endStoreChange(cluster);
  await markLeftDatabases(cluster).catch((error) =>
    cluster.updateRoll(({ findings: found }) => {
      const warning = `the former database could not be marked as left, and Baton goes on trying until a finalize: ${messageOf(error)}`;
      found.warnings = [...(found.warnings ?? []), redact(warning)];
    }),
  );
}
