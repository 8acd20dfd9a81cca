import type { SlotName } from '../../../shared/contract/fields.ts';
import type { Findings } from '../../../shared/contract/report.ts';
import { awaitFront } from '../../../shared/control-plane/front.ts';
import { casualty, whileAlive } from '../../../shared/control-plane/members/guard.ts';
import type { Member } from '../../../shared/control-plane/members/member.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { clearSlot, stopMembers } from '../../../shared/control-plane/members/stop.ts';
import {
  bringUp,
  coreMembers,
  isExtra,
  servingMembers,
  wholeStack,
} from '../../../shared/control-plane/stack.ts';
import { unreadiness } from '../../../shared/host/access.ts';
import { withBound } from '../../../shared/host/bounds.ts';
import { backendOf, serverOf, serverPort } from '../../../shared/host/record.ts';
import { switchLapseMs } from '../../../shared/host/relay/protocol.ts';
import { using } from '../../../shared/kube/api.ts';
import { BatonError, type Failure, failureOf, messageOf } from '../../../shared/system/errors.ts';
import { acceptsConnections } from '../../../shared/system/ports.ts';
import { redact } from '../../../shared/system/redact.ts';
import { lastingProblem, sleep, timestamp } from '../../../shared/system/time.ts';
import { rewrite } from '../backups/rewrite.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { alignExtras } from '../upkeep/strays.ts';
import { endRoll } from './end.ts';
import { retireSlot } from './handover.ts';
import {
  freeFront,
  keepClientsOff,
  keepOldControllers,
  raisesMinor,
  tryOldControllers,
} from './new-minor.ts';
import { keepPrevious } from './previous.ts';
import { leaveSlot } from './terminating.ts';

const restarts = 3;
/** Nothing calls off the end of a roll: it must leave exactly one slot. */
const never = (): AbortSignal => new AbortController().signal;

/** A server that has been signalled closes its port at once, which tells even if the journal missed it. */
async function canGoBack(cluster: Cluster): Promise<boolean> {
  const { stage, from } = cluster.roll;
  if (cluster.record.activeSlot === from) return true;
  return (
    stage !== 'stopping' &&
    cluster.isServing(serverOf(cluster.record, from)) &&
    acceptsConnections(serverPort(cluster.record, from))
  );
}

/** Restores the record, if the old slot can still serve and can read all that clients have written. Returns whether it did. */
export async function turnBack(
  cluster: Cluster,
  outcome: 'aborted' | 'rolledBack',
  failure: Failure,
): Promise<boolean> {
  const committed = cluster.record.activeSlot === cluster.roll.to;
  if (committed && (await canGoBack(cluster))) {
    if (raisesMinor(cluster) && !(await keepClientsOff(cluster, { outcome, failure }))) return false;
    // Nothing has tended the old slot since the commit, and the front follows the record at once.
    const old = new Slot(cluster, cluster.roll.from);
    await bringUp(
      old,
      servingMembers(old.config).filter(({ role }) => role === 'store'),
      never(),
    ).catch(() => {});
  }
  if (!(await canGoBack(cluster))) return false;
  cluster.updateRoll((roll, draft) => {
    draft.activeSlot = roll.from;
    roll.stage = 'undoing';
    roll.undo ??= { outcome, failure };
  });
  if (committed) await cluster.revival.cancel('the roll is being undone');
  return true;
}

/** Brings the old slot back in full, and takes the new one's clients off it as a roll would. */
async function handBack(cluster: Cluster): Promise<Findings> {
  const { from, to } = cluster.roll;
  const { log } = cluster.host;
  const old = new Slot(cluster, from);
  const start = (members: Member[]): Promise<void> =>
    cluster.revival
      .run((cancelled) => bringUp(old, members, cancelled))
      .catch((error) => log.error({ cluster: cluster.name }, messageOf(error)));
  const serves = (slot: SlotName): boolean => cluster.isServing(serverOf(cluster.record, slot));

  await start(coreMembers(old.config).filter(({ role }) => role !== 'controller'));
  // A switch that gave no answer may have worked, or be on its way, so only the relay's word frees the new slot.
  if (!cluster.roll.findings.flippedAt) await sleep(switchLapseMs);
  if (serves(from) || serves(to)) await awaitFront(cluster, backendOf(cluster.record, from), 'switch');
  await start(coreMembers(old.config));
  return retireSlot(new Slot(cluster, to), { lastCheck() {}, signalled() {} });
}

async function undo(cluster: Cluster): Promise<void> {
  const { to, findings, undo: why } = cluster.roll;
  // A canary's requests are let finish.
  const left = findings.persistedAt
    ? await handBack(cluster)
    : await leaveSlot(new Slot(cluster, to), cluster.host.config.bounds.stop, []);
  await clearSlot(cluster, to);
  const found = findings.persistedAt ? { frontBackend: backendOf(cluster.record) } : {};
  await alignExtras(cluster);
  endRoll(cluster, why?.outcome ?? 'aborted', why?.failure, {
    ...found,
    ...(left?.warnings && { warnings: left.warnings }),
    ...(left?.requests && { requests: left.requests }),
  });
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

/** Starts whatever of the new slot has died. Returns why it stays down, if it does. */
async function revive(
  cluster: Cluster,
  beforeRetry: (failure: Failure) => void = () => {},
): Promise<Failure | undefined> {
  const slot = new Slot(cluster);
  for (let tries = 1; ; tries++) {
    try {
      await cluster.revival.run((cancelled) => bringUp(slot, coreMembers(slot.config), cancelled));
      await awaitFront(cluster, backendOf(cluster.record), 'switch');
      return undefined;
    } catch (error) {
      if (tries === restarts) return failureOf(error);
      beforeRetry(failureOf(error));
      await sleep(500 * tries);
    }
  }
}

/** A cluster that cannot go back a minor must not be left without controllers, so the old ones are tried too. */
async function reviveNewMinor(cluster: Cluster): Promise<Failure | undefined> {
  let why: Failure | undefined;
  const down = await revive(cluster, (failure) => {
    if (!cluster.isServing(serverOf(cluster.record))) return;
    why ??= failure;
    tryOldControllers(cluster);
  });
  const behind = keepOldControllers(cluster, why);
  return down ?? behind;
}

/** Returns why any did not start. The supervisor goes on trying. */
async function startExtras(slot: Slot): Promise<string[]> {
  const problems: string[] = [];
  for (const extra of wholeStack(slot.config, slot.record).filter(isExtra))
    await bringUp(slot, [extra], never()).catch((error) => problems.push(redact(messageOf(error))));
  return problems;
}

async function finishRestore(cluster: Cluster): Promise<void> {
  const { fault, saved, source } = await rewrite(cluster);
  const down = await revive(cluster);
  const warnings = down ? [] : await startExtras(new Slot(cluster));
  const found = {
    backup: saved,
    ...(!fault && { restored: source }),
    ...(warnings.length > 0 && { warnings }),
  };
  endRoll(
    cluster,
    fault?.outcome ?? (down ? 'failed' : 'succeeded'),
    fault?.failure ?? down,
    found,
    (draft) => Object.assign(draft, { restoring: undefined }),
  );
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
  const failure = await (raisesMinor(cluster) ? reviveNewMinor(cluster) : revive(cluster));
  await alignExtras(cluster);
  endRoll(
    cluster,
    failure ? 'failed' : 'succeeded',
    failure,
    {
      ...findings,
      frontBackend: backendOf(cluster.record),
    },
    keepPrevious(cluster),
  );
}
