import { versionFor } from '../../../shared/contract/channel.ts';
import { policyOf } from '../../../shared/contract/cluster.ts';
import { otherSlot } from '../../../shared/contract/fields.ts';
import { frontFor, terminates } from '../../../shared/contract/front.ts';
import type { Permit, Plan } from '../../../shared/contract/host.ts';
import type { Rotation } from '../../../shared/contract/keys.ts';
import {
  type OperationOf,
  type SlotChange,
  type Target,
  targetOf,
} from '../../../shared/contract/operation.ts';
import { changesMinor, findingsOf } from '../../../shared/contract/plan.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { allowedProgram } from '../../../shared/control-plane/allowed.ts';
import { distributionOf } from '../../../shared/control-plane/distributions/index.ts';
import { encryptionFor } from '../../../shared/control-plane/distributions/settings.ts';
import type { Member } from '../../../shared/control-plane/members/member.ts';
import {
  readPrograms,
  runningVersion,
  sharedPrograms,
} from '../../../shared/control-plane/members/programs.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { isExtra, wholeStack } from '../../../shared/control-plane/stack.ts';
import { postgres } from '../../../shared/control-plane/stores/postgres.ts';
import {
  actsAs,
  checkFence,
  expectedMembers,
  type HostRoll,
  type PinnedConfig,
  type SlotConfig,
  serverOf,
  slotOf,
} from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { isAlive } from '../../../shared/system/procfs.ts';
import { requireListenable, wantedFront, withNamedAddresses } from '../addresses/wanted.ts';
import { planKeys } from '../keys/plan.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { requireRoomForNetwork } from '../lifecycle/network.ts';
import { slotConfigFor, versionOf } from '../lifecycle/slot-config.ts';
import { requireFitsReplicas, wayToMatch } from '../replicas/match.ts';
import { needsAnotherStore, planStoreStep, programsFor } from '../store-change/plan.ts';
import { afterRewriting, storageChecks } from '../upkeep/storage-versions.ts';
import { isChanged } from '../upkeep/strays.ts';
import { hostChecks } from './capacity.ts';
import { nextEmulation } from './emulation.ts';
import { requireSomethingToFinalize } from './finalize.ts';
import { versionsTo, withPatches } from './minors.ts';
import { olderControllers } from './new-minor.ts';
import { settingsDirFor } from './place.ts';
import { wayBack } from './previous.ts';

/** The programs that a request names by path. Each must be allowed, and be one that the slot has. */
function namedPrograms({ host, name, record }: Cluster, target: Target): Record<string, string> {
  const named = (['k3s', 'kine'] as const).flatMap((program) => {
    const given = target[program];
    if (given === undefined) return [];
    const path = allowedProgram(host, given);
    if (!slotOf(record).programs[program])
      throw new BatonError('BadRequest', `${program}: cluster ${name} does not run ${program}`);
    return [[program, path]];
  });
  return Object.fromEntries(named);
}

/** The members without a slot that a config adds or changes. */
function addedMembers({ record }: Cluster, slotConfig: SlotConfig): Member[] {
  const present = expectedMembers(record);
  return wholeStack(slotConfig, record).filter((member) => {
    // A Postgres that has run before keeps its program, because its data fits only that version.
    if (member.name === postgres.name) return !record.shared.programs[member.name];
    return (
      (isExtra(member) || member.role === 'tunnel') &&
      (!present.includes(member.name) || isChanged(member, slotOf(record).spec, slotConfig.spec))
    );
  });
}

async function servingVersion(cluster: Cluster, signal: AbortSignal): Promise<string> {
  const { spec, programs } = slotOf(cluster.record);
  const server = serverOf(cluster.record);
  const program = server && programs[server.name];
  // If the server cannot be asked, as in a repair, the version that it gave at its gate counts.
  return program && cluster.isServing(server)
    ? runningVersion(server, program, signal).catch(() => spec.version)
    : spec.version;
}

async function wayForward(
  cluster: Cluster,
  change: OperationOf<'upgrade' | 'finalize' | 'rotate'>,
  context: CallContext,
): Promise<PinnedConfig & { ahead: string[] }> {
  const { host } = cluster;
  const [target, finalize] = [
    await withPatches(cluster, targetOf(change), context),
    change.kind === 'finalize',
  ];
  const given = change.kind === 'upgrade' && change.file?.spec;
  const serving = slotOf(cluster.record);
  if (finalize) requireSomethingToFinalize(cluster.record);
  const wanted = withNamedAddresses(
    given
      ? {
          ...given,
          version: versionFor(given, serving.spec.version),
          hosts: undefined,
          front: frontFor(given, serving.spec),
        }
      : serving.spec,
    cluster.record,
  );
  const distribution = distributionOf(wanted);
  const slotConfig = slotConfigFor(host, wanted, serving.spec);
  const moved = slotConfig.custom?.command[0] !== serving.custom?.command[0];
  const asked = given && target.version ? wanted.version : target.version;
  const goal = asked ?? (moved || olderControllers(serving).length > 0 ? wanted.version : undefined);
  // This throws if an emulation forbids the change, before any program is fetched.
  if (goal) nextEmulation(serving, { ...wanted, version: goal }, { finalize, reversible: false });
  const [version, ...ahead] = goal ? await versionsTo(host, serving.spec, goal, target) : [];
  const named = namedPrograms(cluster, target);
  for (const later of ahead) await distribution.findPrograms(host, slotConfig, later, context);
  const paths = {
    ...(await programsFor(host, serving, wanted, context)),
    ...(version && !named.k3s && (await distribution.findPrograms(host, slotConfig, version, context))),
    ...named,
  };
  const programs = await readPrograms(paths, slotConfig, context.signal);
  // The file no longer says which kine runs, so the next `apply` must see a difference.
  const store = named.kine ? { ...wanted.store, kineVersion: undefined } : wanted.store;
  const spec = { ...wanted, store, version: versionOf(slotConfig, programs, version) };
  // Only the last minor of several can be undone.
  const emulates = ahead.length > 0 ? undefined : nextEmulation(serving, spec, { ...target, finalize });
  return { ...slotConfig, spec, emulates, programs, ahead };
}

type Way = NonNullable<HostRoll['target']> & { ahead?: string[]; rotation?: Rotation };

function wayFor(cluster: Cluster, change: SlotChange, context: CallContext): Promise<Way> {
  if (change.kind === 'rollback') return wayBack(cluster, change.undoes, context);
  if (change.kind === 'match') return wayToMatch(cluster, change.parcel, context);
  return wayForward(cluster, change, context);
}

/** Works out what the new slot would run. It fetches programs, and changes nothing of the cluster. */
export async function preview(
  cluster: Cluster,
  change: SlotChange,
  context: CallContext,
): Promise<{ plan: Plan; target: NonNullable<HostRoll['target']> }> {
  const { host, record } = cluster;
  const { repair, canary } = change.options;
  const rollback = change.kind === 'rollback';
  const foreign = record.adoption?.processes.find(isAlive);
  if (foreign)
    throw new BatonError(
      'Busy',
      `process ${foreign.pid} of the adopted control plane may still lead: stop it first`,
    );
  const serving = new Slot(cluster);
  const [{ ahead = [], rotation: matchedRotation, ...chosen }, fromVersion] = await Promise.all([
    wayFor(cluster, change, context),
    servingVersion(cluster, context.signal),
  ]);
  const { spec, programs, emulates } = chosen;
  if (canary && !terminates(serving.spec))
    throw new BatonError(
      'BadRequest',
      `canary: ${cluster.name} needs \`front: terminate\` first, since a pass-through front sees no requests`,
    );
  const front = wantedFront(record, spec, rollback);
  const movesData =
    change.kind === 'upgrade' && change.file !== undefined && needsAnotherStore(serving, spec);
  requireFitsReplicas(record, spec, front, movesData);
  await requireListenable(host, record, front);
  await requireRoomForNetwork(host, spec, record);
  encryptionFor(serving, spec, settingsDirFor(cluster, { ...chosen, rollback }));
  const { keys, rotation, checks } = chosen.matched
    ? { keys: chosen.keys, rotation: matchedRotation, checks: [] }
    : await planKeys(cluster, change, spec, context.signal);
  const store = await planStoreStep(serving, chosen, change, context);
  const shared = await sharedPrograms(host, addedMembers(cluster, chosen), spec, context);
  const versions = {
    fromVersion,
    toVersion: spec.version,
    fromActsAs: actsAs({ ...serving.config, spec: { ...serving.spec, version: fromVersion } }),
    toActsAs: actsAs(chosen),
  };
  return {
    target: { finalize: change.kind === 'finalize', ...chosen, keys, shared, rollback, ...store?.target },
    plan: {
      from: serving.name,
      to: otherSlot(serving.name),
      distribution: spec.distribution,
      ...versions,
      emulates,
      ahead,
      storeStep: store?.step,
      digests: Object.fromEntries(Object.entries(programs).map(([name, { digest }]) => [name, digest])),
      idle: spec.idle,
      windows: serving.spec.windows,
      lastBackup: record.lastBackup,
      rotation,
      checks: repair
        ? []
        : [
            ...checks,
            ...(await hostChecks(serving, store ? serving.spec : spec, changesMinor(versions))),
            // The replica that went first has rewritten the objects, which all replicas share.
            ...(chosen.matched ? [] : storageChecks(cluster.record, spec.version)),
          ],
    },
  };
}

/** Notes the preview as the roll's target. It starts nothing. */
export async function plan(
  cluster: Cluster,
  input: Permit & { operation: SlotChange },
  context: CallContext,
): Promise<Plan> {
  if (cluster.roll.stage !== 'claimed' || cluster.record.restoring)
    throw new BatonError('RollEnded', `roll ${input.id} had already begun on the host`);
  const { plan: foreseen, target } = await preview(cluster, input.operation, context);
  const made = await afterRewriting(cluster, foreseen, input.operation, context);
  // Fetching may have taken long enough for another roll to claim the cluster.
  if (cluster.roll.id !== input.id) checkFence(cluster.record, input);
  cluster.updateRoll((roll) => {
    // The policy may have been changed meanwhile. A file brings its own, but its windows were set at once.
    const present = policyOf(slotOf(cluster.record).spec);
    roll.target = {
      ...target,
      spec: {
        ...target.spec,
        ...(target.matched || (input.operation.kind === 'upgrade' && input.operation.file && !target.bridged)
          ? { windows: present.windows }
          : present),
      },
    };
    // If NATS loses the roll, its report is made from the record alone.
    Object.assign(roll.findings, findingsOf(made));
  });
  return made;
}
