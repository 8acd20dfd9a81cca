import { forHost } from '../../../shared/contract/request.ts';
import { type ErrorCode, type Failure, failureOf } from '../../../shared/system/errors.ts';
import { askHost } from '../hosts/calls.ts';
import { versionProblem } from '../operations/checks/checks.ts';
import { finish } from '../operations/moves.ts';
import { begin } from '../operations/phases/waiting.ts';
import type { Roll } from '../operations/state.ts';
import { hasMuchInHand, type Orders } from '../operations/steer.ts';
import type { World } from '../operations/step.ts';
import { queueOf, rollKey, type Scheduler } from '../storage.ts';
import { withdraw } from './queue.ts';

const final: ErrorCode[] = [
  'BadRequest',
  'NotAllowed',
  'NoWayBack',
  'VersionSkew',
  'UnknownBackup',
  'BadBackup',
];

/** Why the host would refuse a roll, if it can tell soon and for certain. */
async function hostsRefusal(
  scheduler: Scheduler,
  { host, cluster, request, spec, restore }: Roll,
): Promise<Failure | undefined> {
  try {
    if (!restore)
      return versionProblem(
        request,
        await askHost(scheduler, host, ['slot-placer', 'preview'], {
          cluster,
          request: forHost(request),
          spec,
        }),
      );
    await askHost(scheduler, host, ['slot-placer', 'checkBackup'], { cluster, ...restore });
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
  if (first?.id !== roll.request.id) return {};
  const urgent = behind[0]?.repair ? behind[0] : undefined;
  return {
    decision: first.decision,
    urgentBehind:
      urgent && !(hasMuchInHand(roll) && (await refuseIfHopeless(scheduler, cluster, urgent.id, world))),
    pressingBehind: behind.some(({ pressing }) => pressing),
  };
}
