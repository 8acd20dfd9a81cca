import type { BackupSource } from '../../../shared/contract/backup.ts';
import { type ClusterSpec, policyOf } from '../../../shared/contract/cluster.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { alone } from '../../../shared/control-plane/lineup.ts';
import { claimOf } from '../../../shared/control-plane/stores/identity.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { isReplicated, slotOf } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { configForRestore, keysForRestore } from '../keys/restore.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { slotConfigFor } from '../lifecycle/slot-config.ts';
import { isStranded } from '../replicas/peers.ts';
import { storeForRestore } from '../store-change/restore.ts';
import { findAgain, missingPrograms } from './earlier-programs.ts';
import { withRestoredFiles } from './files.ts';
import { discardStaging, openBackup, requireSameIdentity, stagingOf } from './open.ts';
import { requireReplaceable } from './replaceable.ts';

/** Checks all that can be checked while the cluster serves, and writes the journal. */
export async function beginRestore(
  cluster: Cluster,
  source: BackupSource,
  context: CallContext,
): Promise<void> {
  const { host, name } = cluster;
  const { id, stage } = cluster.roll;
  if (cluster.record.restoring || stage !== 'claimed') return;
  const dropsOthers = isReplicated(cluster.record);
  if (dropsOthers && !(await isStranded(cluster)))
    throw new BatonError(
      'NotAllowed',
      `${name} has replicas on other hosts, which only the scheduler can take through a restore: leave out --local`,
    );
  const serving = slotOf(cluster.record);
  try {
    const opened = await openBackup(host, name, source, context);
    requireSameIdentity(host, name, opened);
    const kept = opened.identity;
    const spec = {
      ...withRestoredFiles(host, kept.spec, kept.files),
      ...policyOf(serving.spec),
      ...placeOf(serving.spec),
      ...storeForRestore(kept.spec, serving.spec),
    };
    const slotConfig = {
      ...slotConfigFor(host, spec, serving.spec, { dir: stagingOf(host, name) }),
      emulates: kept.emulates,
    };
    await requireReplaceable(spec, claimOf(host.layout, cluster.record));
    await storeOf(spec).loader(host, spec, context);
    const programs = await findAgain(host, slotConfig, kept.programs, context);
    const chosen = await keysForRestore(host, opened, true);
    const shared = await missingPrograms(host, slotConfig, cluster.record.shared.programs, context);
    context.signal.throwIfAborted();
    if (cluster.roll.id !== id) throw new BatonError('Fenced', `another roll has claimed ${name}`);
    // Only now, since a credential can be revoked until the journal is written.
    const target = { ...slotConfig, programs, ...configForRestore(host, opened, spec, chosen) };
    cluster.updateRoll((roll, draft) => {
      draft.rekeyed ||= chosen.isRekeyed;
      if (dropsOthers) draft.replica = alone(draft);
      Object.assign(roll.findings, {
        action: 'restore',
        fromVersion: serving.spec.version,
        toVersion: spec.version,
        emulates: kept.emulates,
      });
      Object.assign(draft.shared.programs, shared);
      draft.restoring = {
        stage: 'saving',
        source: opened.source,
        target,
        withData: true,
        withSettings: true,
        force: source.force ?? false,
      };
    });
  } catch (error) {
    if (!cluster.record.restoring) discardStaging(host, name);
    throw error;
  }
}

function placeOf({ host, port, bindAddress, advertiseAddress, address }: ClusterSpec): Partial<ClusterSpec> {
  return { host, port, bindAddress, advertiseAddress, address };
}
