import type { Findings } from '../../../shared/contract/report.ts';
import { awaitFront } from '../../../shared/control-plane/front.ts';
import { casualty, whileAlive } from '../../../shared/control-plane/members/guard.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { stopMembers } from '../../../shared/control-plane/members/stop.ts';
import { bringUp, coreMembers, servingMembers } from '../../../shared/control-plane/stack.ts';
import { checkAndMark } from '../../../shared/control-plane/stores/identity.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { unreadiness } from '../../../shared/host/access.ts';
import { withBound } from '../../../shared/host/bounds.ts';
import { backendOf } from '../../../shared/host/record.ts';
import { using } from '../../../shared/kube/api.ts';
import { BatonError, type Failure, failureOf } from '../../../shared/system/errors.ts';
import { lastingProblem, timestamp, within } from '../../../shared/system/time.ts';
import { settleFronts } from '../addresses/change.ts';
import { concludeRotation } from '../keys/settle.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { never } from '../lifecycle/task.ts';
import { notePast } from '../replicas/match.ts';
import { alignExtras } from '../upkeep/strays.ts';
import { endRoll } from './end.ts';
import { giveUpWhatWasKept } from './finalize.ts';
import { finishRestore } from './finish-restore.ts';
import { retireSlot } from './handover.ts';
import { freeFront, raisesMinor } from './new-minor.ts';
import { restartActive, restartNewMinor } from './restart.ts';
import { turnBack, undo } from './undo.ts';

const markMs = 3000;

/** If the host dies, another learns from the store's mark which version wrote the data. Upkeep tries again. */
async function markVersion(cluster: Cluster): Promise<void> {
  const slot = new Slot(cluster);
  await within(checkAndMark(slot, storeOf(slot.spec)), markMs).catch(() => {});
}

async function requireReady(slot: Slot, signal: AbortSignal): Promise<void> {
  const { config } = slot.host;
  const problem = await using(slot.api(), (api) =>
    lastingProblem(() => unreadiness(api, slot.config, signal), config.bounds.switch, signal),
  );
  if (problem)
    throw new BatonError(
      'GateFailed',
      withBound(`slot ${slot.name} is no longer ready: ${problem}`, 'switch'),
    );
}

/** The handover as it should go. It throws before the old server is signalled if the new slot fails. */
async function handOver(cluster: Cluster): Promise<Findings> {
  const { from, stage } = cluster.roll;
  const slot = new Slot(cluster);
  const members = coreMembers(slot.config).filter(({ shared }) => !shared);
  freeFront(cluster);
  if (stage === 'committed') cluster.updateRoll((roll) => Object.assign(roll, { stage: 'retiring' }));
  await whileAlive(slot, servingMembers(slot.config), never(), async (alive) => {
    await awaitFront(cluster, backendOf(cluster.record), 'switch', alive);
    cluster.updateRoll(({ findings }) =>
      Object.assign(findings, { flippedAt: findings.flippedAt ?? timestamp() }),
    );
    await requireReady(slot, alive);
    await bringUp(
      slot,
      members.filter(({ role }) => role === 'controller'),
      alive,
    );
    await requireReady(slot, alive);
  });
  return retireSlot(new Slot(cluster, from), {
    lastCheck() {
      const dead = casualty(slot, members);
      if (dead) throw dead;
    },
    signalled: () => cluster.updateRoll((roll) => Object.assign(roll, { stage: 'stopping' })),
  });
}

/** With no old slot to go back to, the old one goes whatever the state of the new. */
async function pressOn(cluster: Cluster, mishaps: string[]): Promise<Findings> {
  const { from } = cluster.roll;
  freeFront(cluster);
  await stopMembers(cluster, from, ['controller']);
  cluster.updateRoll((roll) => Object.assign(roll, { stage: 'stopping' }));
  return retireSlot(new Slot(cluster, from), { lastCheck() {}, signalled() {} }, mishaps);
}

/**
 * Ends the roll as the record says: it retires the slot that the record does not name. Each step
 * is journalled and can be repeated, so after a crash this is simply called again. `whyUndone` is
 * the report's error if the roll had not been committed.
 */
export async function finishRoll(cluster: Cluster, whyUndone: Failure): Promise<void> {
  if (!cluster.record.roll) return;
  const { stage, to } = cluster.roll;
  if (cluster.record.restoring) return finishRestore(cluster);
  if (stage === 'claimed') return endRoll(cluster, 'refused', whyUndone);
  if (cluster.record.activeSlot !== to) {
    await turnBack(cluster, 'aborted', whyUndone);
    return undo(cluster);
  }

  let findings: Findings | undefined;
  const mishaps: string[] = [];
  try {
    if (stage !== 'stopping') findings = await handOver(cluster);
  } catch (error) {
    const failure = failureOf(error);
    if (await turnBack(cluster, failure.code === 'FrontUnavailable' ? 'aborted' : 'rolledBack', failure))
      return undo(cluster);
    const reason = raisesMinor(cluster)
      ? 'clients may have written through the new minor'
      : 'the old server was gone';
    mishaps.push(`${failure.message}. The roll was not undone, since ${reason}`);
  }
  findings ??= await pressOn(cluster, mishaps);
  const failure = await (raisesMinor(cluster) ? restartNewMinor(cluster) : restartActive(cluster));
  await markVersion(cluster);
  await settleFronts(cluster);
  await alignExtras(cluster);
  const unsettled = await concludeRotation(cluster);
  if (unsettled.length > 0) findings.warnings = [...(findings.warnings ?? []), ...unsettled];
  if (!failure && cluster.roll.target?.finalize) await giveUpWhatWasKept(cluster);
  endRoll(
    cluster,
    failure ? 'failed' : 'succeeded',
    failure,
    {
      ...findings,
      frontBackend: backendOf(cluster.record),
    },
    notePast(cluster),
  );
}
