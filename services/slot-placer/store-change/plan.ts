// Decides whether a cluster file needs another store than the one that serves, and whether it may have it.

import { type ClusterSpec, stackOf } from '../../../shared/contract/cluster.ts';
import type { SlotChange } from '../../../shared/contract/operation.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { compareVersions, minorOf, minorsBetween, parseVersion } from '../../../shared/contract/version.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import type { Member } from '../../../shared/control-plane/members/member.ts';
import { sharedPrograms } from '../../../shared/control-plane/members/programs.ts';
import type { Slot } from '../../../shared/control-plane/members/slot.ts';
import { storeMembers } from '../../../shared/control-plane/stack.ts';
import { bridgePrograms } from '../../../shared/control-plane/stores/bridge.ts';
import { checkNextStore } from '../../../shared/control-plane/stores/change/index.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { storeTitle } from '../../../shared/host/record/store-dirs.ts';
import { type HostRoll, type PinnedConfig, type Programs, slotOf } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { normalVersion, satisfies } from '../../../shared/tools/wanted.ts';
import { pinnedConfigOf } from '../lifecycle/slot-config.ts';

const [oldestEtcd, newestEtcd] = ['v3.5.0', 'v3.7.0'];

/** The member that keeps the cluster's objects, unless the user runs that. */
const keeperOf = (spec: ClusterSpec): Member | undefined =>
  storeOf(spec)
    .members(spec)
    .find(({ data }) => data);

/** Whether the data must move. A file that names no version keeps the one that runs. */
export function needsAnotherStore({ spec: serving, record }: Slot, spec: ClusterSpec): boolean {
  const { kind, dsnFile, version } = spec.store;
  if (kind !== serving.store.kind || Boolean(dsnFile) !== Boolean(serving.store.dsnFile)) return true;
  if (dsnFile)
    return (
      dsnFile !== serving.store.dsnFile && storeOf(spec).placeOf?.(spec) !== storeOf(spec).placeOf?.(serving)
    );
  const running = record.shared.programs[keeperOf(spec)?.name ?? '']?.version ?? '';
  return (
    version !== undefined && !satisfies(running, normalVersion(kind === 'etcd' ? kind : 'postgres', version))
  );
}

/** Why the store cannot have the version that the file names, if it cannot. */
export function versionProblem(
  { kind, version }: ClusterSpec['store'],
  running: string | undefined,
): string | undefined {
  if (!version) return undefined;
  const wanted = kind === 'etcd' ? version : `v${version.includes('.') ? version : `${version}.999`}.0`;
  if (running && compareVersions(wanted, running) < 0) return 'a store cannot go down a version';
  if (kind !== 'etcd') return undefined;
  if (parseVersion(wanted).major !== 3 || minorsBetween(newestEtcd, wanted) > 0)
    return `this Baton knows etcd up to ${minorOf(newestEtcd)}`;
  if (!running)
    return minorsBetween(oldestEtcd, wanted) < 0
      ? `a new etcd must be ${minorOf(oldestEtcd)} or later`
      : undefined;
  const next = `3.${parseVersion(running).minor + 1}`;
  return minorsBetween(running, wanted) > 1
    ? `etcd goes up one minor at a time, so name a ${next} first`
    : undefined;
}

function refuseBadChange({ spec: serving, record }: Slot, spec: ClusterSpec): void {
  const keeper = keeperOf(spec);
  const running =
    keeper && keeper === keeperOf(serving) ? record.shared.programs[keeper.name]?.version : undefined;
  const problem = versionProblem(spec.store, running);
  if (problem)
    throw new BatonError(
      'VersionSkew',
      `store.version: ${spec.name} runs ${storeTitle(serving, record.shared.programs)}, and cannot go to ${spec.store.version}: ${problem}`,
    );
  if (spec.store.kind === 'etcd' && stackOf(serving).includes('vault'))
    throw new BatonError(
      'BadSpec',
      'store.kind: a vault needs Postgres, so take the vault out of the stack first',
    );
}

/** The programs of the store that `target` asks for. */
async function nextStorePrograms(
  serving: Slot,
  target: PinnedConfig,
  context: CallContext,
): Promise<Programs> {
  const { host, record } = serving;
  const { spec } = target;
  // The vault may have been added by the same file, or be on its way out. It moves as it is now.
  const members = storeMembers({ ...target, spec: { ...spec, stack: serving.spec.stack } });
  const ofSlot = members.flatMap(({ name, shared }) => (shared ? [] : [[name, target.programs[name]]]));
  const keeper = keeperOf(spec);
  const unchanged = members.some((each) => each.data && each !== keeper) ? record.shared.programs : {};
  return {
    ...(await storeOf(spec).backupPrograms(host, spec, context)),
    ...unchanged,
    ...(await sharedPrograms(host, keeper ? [keeper] : [], spec, context)),
    ...Object.fromEntries(ofSlot),
  };
}

interface StoreStep {
  step: 'bridge' | 'move';
  /** What differs from the target of a roll that leaves the store alone. */
  target: Partial<NonNullable<HostRoll['target']>>;
}

/** Which roll of a change of store comes next, if `target` needs one. Both make every check, so that a refusal comes before any change. */
export async function planStoreStep(
  serving: Slot,
  target: PinnedConfig,
  change: SlotChange,
  context: CallContext,
): Promise<StoreStep | undefined> {
  if (change.kind !== 'upgrade' || !change.file || !needsAnotherStore(serving, target.spec)) return undefined;
  if (change.options.repair)
    throw new BatonError(
      'BadRequest',
      'a repair cannot change the store, since that needs a cluster which serves',
    );
  refuseBadChange(serving, target.spec);
  await checkNextStore(serving, target.spec);
  const nextStore = await nextStorePrograms(serving, target, context);
  if (serving.config.bridged) return { step: 'move', target: { nextStore } };
  const same = pinnedConfigOf(slotOf(serving.record));
  return { step: 'bridge', target: { ...same, bridged: true, shared: await bridgePrograms() } };
}

/** The paths of the serving slot's programs, with the kine that `spec` asks for, or without one. */
export async function programsFor(
  host: Host,
  serving: PinnedConfig,
  spec: ClusterSpec,
  context: CallContext,
): Promise<Record<string, string>> {
  const { kind, kineVersion = serving.spec.store.kineVersion } = spec.store;
  const isSame = kind === serving.spec.store.kind && kineVersion === serving.spec.store.kineVersion;
  const replaced = isSame ? [] : storeMembers(serving).map(({ name }) => name);
  const kept = Object.entries(serving.programs).flatMap(([name, { path }]) =>
    replaced.includes(name) ? [] : [[name, path]],
  );
  return {
    ...Object.fromEntries(kept),
    ...(!isSame && (await storeOf(spec).findPrograms(host, spec, context))),
  };
}
