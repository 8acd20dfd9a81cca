import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { policyOf, stackOf } from '../../../shared/contract/cluster.ts';
import type { Failure } from '../../../shared/errors.ts';
import { BatonError, failureOf, hasCode, messageOf } from '../../../shared/errors.ts';
import type { ClusterRecord, Recipe, Restoring } from '../../../shared/host/record.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { clearForRestore, entriesOf, moveAside } from '../../../shared/host/removal.ts';
import { vaultFiles } from '../../../shared/host/vault.ts';
import { makePrivateDir, replaceFile, syncPath } from '../../../shared/system/files.ts';
import { bounded } from '../../../shared/time.ts';
import { isInside } from '../allowed.ts';
import type { Cluster } from '../cluster.ts';
import { distributionOf } from '../distributions/index.ts';
import { claimOf } from '../identity.ts';
import type { Member } from '../members/member.ts';
import { Site } from '../members/member.ts';
import { ensureMember } from '../members/start.ts';
import { stopStack } from '../members/stop.ts';
import { slotFor } from '../spec.ts';
import { membersOf } from '../stack.ts';
import { storeOf } from '../stores/index.ts';
import { requireOurs } from '../stores/ownership.ts';
import { hasOwnPostgres, postgres } from '../stores/postgres.ts';
import { loadVault, vaultDump } from '../vault/database.ts';
import { restoreInnerFiles } from './files.ts';
import { timeAsName } from './manifest.ts';
import { discardStaging, stagedIdentity, stagingOf } from './open.ts';
import { requireReplaceable } from './replaceable.ts';
import { takeBackup } from './take.ts';

// Carries out the record's journal of a restore. Each stage can be repeated after a crash.

function journalOf({ record }: Cluster): Restoring {
  if (!record.restoring) throw new BatonError('RollEnded', `${record.name} is not being restored`);
  return record.restoring;
}

function advance(cluster: Cluster, news: Partial<Restoring>, also?: (draft: ClusterRecord) => void): void {
  cluster.update((draft) => {
    draft.restoring = { ...journalOf(cluster), ...news };
    also?.(draft);
  });
}

const dataKeepers = (recipe: Recipe): Member[] => membersOf(recipe).filter(({ data }) => data);

/** Moves the stores' own directories out of the way, whatever state they are in. */
async function setAside(site: Site): Promise<string | undefined> {
  const {
    cluster,
    host: { layout },
  } = site;
  await stopStack(cluster, { closeFront: false });
  const aside = layout.cluster(cluster.name, 'damaged', timeAsName());
  const present = dataKeepers(site.recipe).flatMap(({ data }) =>
    data && entriesOf(layout.cluster(cluster.name, data)).length > 0 ? data : [],
  );
  if (present.length === 0) return undefined;
  makePrivateDir(aside);
  cpSync(site.pki(''), join(aside, 'pki'), { recursive: true });
  for (const data of present) moveAside(layout.cluster(cluster.name, data), join(aside, data));
  syncPath(aside);
  return aside;
}

const wontStart = (error: unknown): boolean =>
  hasCode(error, 'MemberExited', 'GateFailed', 'DamagedState', 'WrongStore');

/** One death says little about a store's files: it may have been killed. */
async function startKeeper(site: Site, member: Member, signal: AbortSignal, tries = 3): Promise<void> {
  await ensureMember(site, member, signal).catch((error) => {
    if (tries === 1 || !hasCode(error, 'MemberExited')) throw error;
    return startKeeper(site, member, signal, tries - 1);
  });
}

/** Nothing writes any more, so this holds every write that was acknowledged. Returns where it is. */
async function savePresent(site: Site, signal: AbortSignal): Promise<string | undefined> {
  const { store } = site.spec;
  let { force } = journalOf(site.cluster);
  // The user's database may have nothing to save, and the vault's files are then kept as they are.
  const { isAbsent } = await requireReplaceable(site.spec, claimOf(site.host.layout, site.record));
  if (isAbsent) return setAside(site);
  try {
    for (const member of dataKeepers(site.recipe)) {
      // On a new host there is only the user's database.
      if (store.dsnFile && !hasOwnPostgres(site)) continue;
      await startKeeper(site, member, signal).catch((error) => {
        // Moving its files saves all of a store that will not start, but nothing of the user's database.
        force ||= !store.dsnFile && wontStart(error);
        throw error;
      });
    }
    return (await takeBackup(site.cluster, 'restore', { signal, note() {} })).path;
  } catch (error) {
    const holdsOtherData = !store.dsnFile && error instanceof Error && hasCode(error.cause, 'WrongStore');
    if (force || holdsOtherData) return setAside(site);
    throw new BatonError(
      'BackupFailed',
      `the present state could not be saved, so nothing was restored (--force goes on without a dump of it): ${messageOf(error)}`,
    );
  }
}

async function load(site: Site, signal: AbortSignal): Promise<void> {
  const { withData, target } = journalOf(site.cluster);
  const staging = stagingOf(site.host, site.record.name);
  if (withData)
    await (await storeOf(site.spec).loader(site.host, site.spec, { signal, note() {} }))(
      site,
      staging,
      signal,
    );
  if (!stackOf(target.spec).includes('vault') || !existsSync(join(staging, vaultDump))) return;
  try {
    await ensureMember(site, { ...postgres, role: site.spec.store.dsnFile ? 'vault' : 'store' }, signal);
    await loadVault(site, staging, signal);
    const keys = stagedIdentity(site.host, site.record.name)?.pki[vaultFiles.keys];
    if (keys) replaceFile(site.pki(vaultFiles.keys), keys);
  } catch (error) {
    // The cluster's own data is in, so there is only the way forward.
    const failure: Failure = {
      code: 'RestoreFailed',
      message: `the vault was not restored: ${messageOf(error)}`,
    };
    advance(site.cluster, { fault: { outcome: 'failed', failure } });
  }
}

/** Writes those of the backup's keys that `wanted` names. */
function putKeys(site: Site, wanted: (file: string) => boolean): void {
  for (const [file, text] of Object.entries(stagedIdentity(site.host, site.record.name)?.pki ?? {}))
    if (wanted(file)) replaceFile(site.pki(file), text);
}

/** What a failed load has made must not stand in for the store that was set aside. */
async function dropUnloaded(site: Site, aside: string): Promise<void> {
  await stopStack(site.cluster, { closeFront: false });
  for (const { data = '' } of dataKeepers(site.recipe))
    if (existsSync(join(aside, data))) clearForRestore(site.host.layout.cluster(site.record.name, data));
}

async function replaceData(site: Site, signal: AbortSignal): Promise<void> {
  const { cluster, host } = site;
  const resumed = journalOf(cluster).stage === 'loading';
  try {
    putKeys(site, (file) => !existsSync(site.pki(file)));
    if (!resumed) advance(cluster, { saved: await savePresent(site, signal), stage: 'loading' });
    // This may be a host that died in the middle of a restore, and has lost the cluster since.
    await requireOurs(storeOf(site.spec).ownership?.(site.spec), site.record);
    if (resumed)
      await requireReplaceable(site.spec, { ...claimOf(host.layout, site.record), wasMarked: false });
    // The vault's keys go with the vault's data.
    if (journalOf(cluster).withData) putKeys(site, (file) => file !== vaultFiles.keys);
    await load(site, signal);
  } catch (error) {
    const { saved } = journalOf(cluster);
    const { code, message } = failureOf(error);
    const isAside = saved !== undefined && isInside(saved, host.layout.cluster(cluster.name, 'damaged'));
    if (isAside) await dropUnloaded(site, saved);
    const intact = !resumed && !isAside;
    const failure = {
      code,
      message: intact || !saved ? message : `${message}. The state from before is in ${saved}`,
    };
    return advance(cluster, {
      stage: 'starting',
      fault: { outcome: intact ? 'aborted' : 'failed', failure },
    });
  }
  advance(cluster, { stage: 'loaded' }, (draft) => {
    const { target } = journalOf(cluster);
    const { ports, spec } = slotOf(draft);
    draft.slots[draft.activeSlot] = {
      ...slotFor({ ...target, spec: { ...target.spec, ...policyOf(spec) } }, target.programs),
      ports,
    };
    draft.previous = undefined;
  });
}

/** Stops the cluster, saves its data and replaces it. The caller starts the cluster, and then ends the journal. */
export async function rewrite(cluster: Cluster): Promise<Restoring> {
  const site = new Site(cluster);
  const { host } = cluster;
  if (journalOf(cluster).stage !== 'starting') {
    await cluster.stopTending('the cluster is being restored');
    await stopStack(cluster, { closeFront: false });
  }
  if (['saving', 'loading'].includes(journalOf(cluster).stage))
    await bounded(
      'the restore, which may take twice bounds.backup,',
      2 * host.config.bounds.backup,
      (signal) => replaceData(site, signal),
    );
  const { stage, withSettings } = journalOf(cluster);
  if (stage === 'loaded') {
    restoreInnerFiles(host, cluster.name, stagedIdentity(host, cluster.name)?.innerFiles);
    await distributionOf(site.spec).furnish(site, withSettings ? stagingOf(host, cluster.name) : undefined);
    advance(cluster, { stage: 'starting' });
  }
  discardStaging(host, cluster.name);
  return journalOf(cluster);
}
