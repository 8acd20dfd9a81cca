import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { BackupSource } from '../../../shared/contract/backup.ts';
import type { RestoreRehearsal } from '../../../shared/contract/check.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { using } from '../../../shared/kube/api.ts';
import { redact } from '../../../shared/redact.ts';
import { withCopiedFiles } from '../backups/files.ts';
import { damaged } from '../backups/manifest.ts';
import { type Opened, openBackup, requireSameIdentity } from '../backups/open.ts';
import type { Cluster } from '../cluster.ts';
import { findAgain } from '../earlier-programs.ts';
import { claimFrom } from '../identity.ts';
import { Site } from '../members/member.ts';
import { ensureMember } from '../members/start.ts';
import { belongingOf } from '../stores/belonging.ts';
import { storeOf } from '../stores/index.ts';
import { loadVault, vaultDump } from '../vault/database.ts';
import { awaitDiscovery, takeInventory } from './inventory.ts';
import { onAStage, onStage, setStage, startOnStage } from './stage.ts';

/** Loads the backup as a restore would, and checks the store as a start would. */
async function load(
  site: Site,
  { source, identity, id }: Opened,
  dir: string,
  context: CallContext,
): Promise<void> {
  const { signal, note } = context;
  const store = storeOf(site.spec);
  note('loading the data');
  await (await store.loader(site.host, site.spec, context))(site, dir, signal);
  if (existsSync(join(dir, vaultDump))) await loadVault(site, dir, signal);
  for (const member of store.members(site.spec)) await ensureMember(site, member, signal);
  const claim = claimFrom(id, identity.spec, (file) => identity.pki[file]);
  const found = belongingOf(await store.read(site), claim);
  if ('why' in found) throw damaged(source, `its data ${found.why}`);
}

async function list(
  site: Site,
  { signal, note }: CallContext,
): Promise<Pick<RestoreRehearsal, 'listed' | 'unreadable'>> {
  note(`starting ${site.spec.version} on the copy`);
  await startOnStage(site, signal);
  note('listing every resource');
  const { resources } = await using(site.api(), async (api) => {
    await awaitDiscovery(api, site.host.config.bounds.gate, signal);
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
    const { spec, custom, emulates, programs, files, settings } = opened.identity;
    const setup = {
      spec: withCopiedFiles(spec, files, onStage(host, name, 'files')),
      emulates,
      programs: await findAgain(host, { spec, custom, emulates }, programs, context),
    };
    const site = new Site(await setStage(new Site(cluster), [setup, setup], settings, context));
    await load(site, opened, dir, context);
    // Any other server would start its controllers, which could act on the world outside.
    const found = spec.distribution === 'kubernetes' ? await list(site, context) : { unreadable: [] };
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
