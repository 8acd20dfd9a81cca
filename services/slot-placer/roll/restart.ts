import { awaitFront } from '../../../shared/control-plane/front.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { bringUp, coreMembers } from '../../../shared/control-plane/stack.ts';
import { backendOf, serverOf } from '../../../shared/host/record.ts';
import { type Failure, failureOf } from '../../../shared/system/errors.ts';
import { sleep } from '../../../shared/system/time.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { keepOldControllers, tryOldControllers } from './new-minor.ts';

const restarts = 3;

/** Starts whatever of the active slot has died. Returns why it stays down, if it does. */
export async function restartActive(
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
export async function restartNewMinor(cluster: Cluster): Promise<Failure | undefined> {
  let why: Failure | undefined;
  const down = await restartActive(cluster, (failure) => {
    if (!cluster.isServing(serverOf(cluster.record))) return;
    why ??= failure;
    tryOldControllers(cluster);
  });
  const behind = keepOldControllers(cluster, why);
  return down ?? behind;
}
