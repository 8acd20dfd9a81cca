import { fileOf, isSlotChange, type SlotChange } from '../../../shared/contract/operation.ts';
import { type ErrorCode, type Failure, failureOf } from '../../../shared/system/errors.ts';
import { askHost } from '../hosts/calls.ts';
import { lineupOf } from '../hosts/replicas.ts';
import { hasSeveralHosts } from '../operations/changes.ts';
import { versionProblem } from '../operations/checks/checks.ts';
import { finish } from '../operations/moves.ts';
import type { Orders } from '../operations/orders.ts';
import { begin } from '../operations/phases/waiting.ts';
import { askedOf, type Roll } from '../operations/state.ts';
import { hasMuchInHand } from '../operations/steer.ts';
import type { World } from '../operations/step.ts';
import { queuedRolls, queueOf, rollKey, type Scheduler } from '../storage.ts';
import { withdraw } from './queue.ts';

const final: ErrorCode[] = [
  'BadRequest',
  'NotAllowed',
  'NoWayBack',
  'VersionSkew',
  'UnknownBackup',
  'BadBackup',
];

/** A file's version becomes its roll's target only when its turn comes, so a preview must fill that in. */
function aimed(change: SlotChange): SlotChange {
  return change.kind === 'upgrade' && change.file
    ? { ...change, target: { version: change.file.spec.version } }
    : change;
}

/** Why the host would refuse a roll, if it can tell soon and for certain. */
async function hostsRefusal(
  scheduler: Scheduler,
  { host, cluster, operation }: Roll,
): Promise<Failure | undefined> {
  try {
    // Only one of several replicas may have the backup, or the way back.
    if (hasSeveralHosts(await lineupOf(scheduler, cluster))) return undefined;
    if (operation.kind === 'restore')
      await askHost(scheduler, host, ['slot-placer', 'checkBackup'], { cluster, ...operation.source });
    else if (isSlotChange(operation))
      return versionProblem(
        operation,
        await askHost(scheduler, host, ['slot-placer', 'preview'], { cluster, operation: aimed(operation) }),
      );
  } catch (error) {
    if (final.includes(failureOf(error).code)) return failureOf(error);
  }
  return undefined;
}

/** Refuses a queued roll that has no chance. Returns whether it has none. */
async function refuseIfHopeless(
  scheduler: Scheduler,
  cluster: string,
  id: string,
  world: World,
): Promise<boolean> {
  const { value: queued, revision } = await scheduler.rolls.get(rollKey(cluster, id));
  if (queued?.position.step !== 'queued') return false;
  const begun = begin(queued, world);
  const failure = begun.position.step === 'done' ? undefined : await hostsRefusal(scheduler, queued);
  const ended = failure ? finish(begun, 'refused', failure, world) : begun;
  if (ended.position.step !== 'done') return false;
  await withdraw(scheduler, ended, revision);
  return true;
}

/** What the queue says to the roll under way. A pause or a soak is not given up for a roll that would be refused. */
export async function ordersFor(scheduler: Scheduler, roll: Roll, world: World): Promise<Orders> {
  const { cluster } = roll;
  const [first, ...behind] = await queueOf(scheduler, cluster);
  if (first?.id !== roll.operation.id) return {};
  const urgent = behind[0]?.repair ? behind[0] : undefined;
  const urgents = urgent ? await queuedRolls(scheduler, cluster, ({ repair }, at) => at > 0 && repair) : [];
  return {
    generation: fileOf(askedOf(roll)) && (await scheduler.wanted.get(cluster)).value?.generation,
    nextHost: urgents.find(({ operation: { kind } }) => kind === 'create' || kind === 'recreate')?.host,
    decision: first.decision,
    urgentBehind:
      urgent && !(hasMuchInHand(roll) && (await refuseIfHopeless(scheduler, cluster, urgent.id, world))),
    pressingBehind: behind.some(({ pressing }) => pressing),
  };
}
