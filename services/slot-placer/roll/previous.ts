import { isDeepStrictEqual } from 'node:util';
import { policyOf } from '../../../shared/contract/cluster.ts';
import type { SlotName } from '../../../shared/contract/fields.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { settingsIn, writeSettings } from '../../../shared/control-plane/distributions/settings.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { type ClusterRecord, type PinnedConfig, slotOf } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { withNamedAddresses } from '../addresses/wanted.ts';
import { findAgain } from '../backups/earlier-programs.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { pinnedConfigOf, slotConfigFor } from '../lifecycle/slot-config.ts';
import { onSameData } from '../store-change/restore.ts';

/** This directory holds the previous slot's copies of the user's settings. */
export const previousDir = ({ host, name }: Cluster): string => host.layout.cluster(name, 'previous');

/** What a rollback returns to. */
export async function wayBack(
  cluster: Cluster,
  undoes: string | undefined,
  context: CallContext,
): Promise<PinnedConfig> {
  const {
    host,
    name,
    record: { previous },
  } = cluster;
  if (!previous || (undoes && previous.by !== undoes)) {
    throw new BatonError(
      'NoWayBack',
      undoes
        ? `roll ${undoes} changed no program and no setting`
        : `${name} has nothing to return to: no roll has changed its programs or settings since it was created, restored or rolled back`,
    );
  }
  const serving = slotOf(cluster.record).spec;
  const spec = previous.front ? previous.spec : withNamedAddresses(previous.spec, cluster.record);
  const store = onSameData(spec.store, serving.store);
  const slotConfig = slotConfigFor(host, { ...spec, ...policyOf(serving), store }, serving, {
    dir: previousDir(cluster),
    custom: previous.custom,
  });
  return {
    ...slotConfig,
    emulates: previous.emulates,
    programs: await findAgain(host, slotConfig, previous.programs, context),
  };
}

/** At the end of a roll whose new slot stays: keeps what it replaced. Returns the change to the record. */
export function keepPrevious(cluster: Cluster): (draft: ClusterRecord) => void {
  const {
    record,
    roll: { id, from, to, target, fronts },
  } = cluster;
  const settingsOf = (slot: SlotName): Record<string, string> => settingsIn(new Slot(cluster, slot).file(''));
  const essence = (slot: SlotName): object => {
    const { spec, custom, emulates, programs } = slotOf(record, slot);
    const digests = Object.entries(programs).map(([name, { digest }]) => `${name} ${digest}`);
    return JSON.parse(
      JSON.stringify([{ ...spec, ...policyOf({}) }, custom, emulates, digests.sort(), settingsOf(slot)]),
    );
  };
  // To go back twice would be to go forward again.
  if (target?.rollback) return (draft) => Object.assign(draft, { previous: undefined });
  if (!fronts && isDeepStrictEqual(essence(from), essence(to))) return () => {};
  // Nobody wants back what a failed roll left.
  const replacesFailure = record.recentRolls.some(
    (each) => each.id === record.previous?.by && each.ending.outcome === 'failed',
  );
  if (replacesFailure) return (draft) => Object.assign(draft.previous ?? {}, { by: id });
  writeSettings(previousDir(cluster), settingsOf(from));
  const old = pinnedConfigOf(slotOf(record, from));
  // A rollback keeps the policy that is in force by then, so the old policy is not stored.
  const previous = { ...old, spec: { ...old.spec, ...policyOf({}) }, by: id, front: fronts?.from };
  return (draft) => Object.assign(draft, { previous });
}
