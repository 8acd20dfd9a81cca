import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { BackupSource } from '../../../shared/contract/backup.ts';
import type { RestoreRehearsal } from '../../../shared/contract/check.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { loadVault, vaultDump } from '../../../shared/control-plane/addons/vault/database.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { ensureMember } from '../../../shared/control-plane/members/start.ts';
import { belongingOf } from '../../../shared/control-plane/stores/belonging.ts';
import { claimFrom } from '../../../shared/control-plane/stores/identity.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { damaged } from '../../../shared/host/backup-manifest.ts';
import { using } from '../../../shared/kube/api.ts';
import { redact } from '../../../shared/system/redact.ts';
import { findAgain } from '../backups/earlier-programs.ts';
import { withCopiedFiles } from '../backups/files.ts';
import { type Opened, openBackup, requireSameIdentity } from '../backups/open.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { awaitDiscovery, takeInventory } from './inventory.ts';
import { onAStage, onStage, setStage, startOnStage } from './stage.ts';

/** Loads the backup as a restore would, and checks the store as a start would. */
async function load(
  slot: Slot<Cluster>,
  { source, identity, id }: Opened,
  dir: string,
  context: CallContext,
): Promise<void> {
  const { signal, note } = context;
  const store = storeOf(slot.spec);
  note('loading the data');
  await (await store.loader(slot.host, slot.spec, context))(slot, dir, signal);
  if (existsSync(join(dir, vaultDump))) await loadVault(slot, dir, signal);
  for (const member of store.members(slot.spec)) await ensureMember(slot, member, signal);
  const claim = claimFrom(id, identity.spec, (file) => identity.pki[file]);
  const found = belongingOf(await store.read(slot), claim);
  if ('why' in found) throw damaged(source, `its data ${found.why}`);
}

async function list(
  slot: Slot<Cluster>,
  { signal, note }: CallContext,
): Promise<Pick<RestoreRehearsal, 'listed' | 'unreadable'>> {
  note(`starting ${slot.spec.version} on the copy`);
  await startOnStage(slot, signal);
  note('listing every resource');
  const { resources } = await using(slot.api(), async (api) => {
    await awaitDiscovery(api, slot.host.config.bounds.gate, signal);
    return takeInventory(api, signal);
  });
  const objects = [...resources.values()].reduce(
    (sum, each) => sum + (typeof each === 'string' ? 0 : each.size),
    0,
  );
  const unreadable = [...resources].flatMap(([resource, error]) =>
    typeof error === 'string'
      ? { resource, error: redact(error), needsWebhook: /conversion webhook/.test(error) }
      : [],
  );
  return { listed: { resources: resources.size, objects }, unreadable };
}

/** Restores a backup into a private copy, with the backup's own programs, settings and files. The cluster is not touched. */
export function rehearseRestore(
  cluster: Cluster,
  wanted: BackupSource,
  outer: CallContext,
): Promise<RestoreRehearsal> {
  const { host, name } = cluster;
  return onAStage(cluster, outer, async (context) => {
    const began = performance.now();
    const dir = onStage(host, name, 'backup');
    const opened = await openBackup(host, name, wanted, context, dir);
    requireSameIdentity(host, name, opened);
    const { spec, custom, emulates, programs, files, keys } = opened.identity;
    const pinnedConfig = {
      spec: withCopiedFiles(spec, files, onStage(host, name, 'files')),
      emulates,
      keys,
      programs: await findAgain(host, { spec, custom, emulates }, programs, context),
    };
    const slot = new Slot(
      await setStage(new Slot(cluster), [pinnedConfig, pinnedConfig], opened.identity, context),
    );
    await load(slot, opened, dir, context);
    // Any other server would start its controllers, which could act on the world outside.
    const found = spec.distribution === 'kubernetes' ? await list(slot, context) : { unreadable: [] };
    return {
      cluster: name,
      backup: opened.source,
      version: spec.version,
      passed: found.unreadable.every(({ needsWebhook }) => needsWebhook),
      ...found,
      seconds: Math.round(performance.now() - began) / 1000,
    };
  });
}
