import type { Slot } from '../../../shared/control-plane/members/slot.ts';
import { recorded } from '../../../shared/control-plane/members/start.ts';
import { stopMember } from '../../../shared/control-plane/members/stop.ts';
import { bringUp, isExtra, wholeStack } from '../../../shared/control-plane/stack.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import type { Pace } from './pace.ts';
import { closeStrayRoute, stopStrays, straysOf } from './strays.ts';

/** An extra gets its one-year certificates at its start, and no roll restarts it. */
const renewAfterMs = 300 * 24 * 3.6e6;

/** Starts, renews and tends the members that the API does not depend on, and stops those that have left the stack. */
export function tendExtras(slot: Slot<Cluster>, { attempt, isDue }: Pace): void {
  const { cluster, record } = slot;
  const rolling = cluster.commands.busy || (record.roll && record.roll.stage !== 'claimed');
  if (!rolling && straysOf(cluster).length > 0) {
    attempt(record.name, 'stop what has left its stack', () =>
      cluster.commands.run(() => stopStrays(cluster)),
    );
  }
  if (!rolling && isDue(record.name))
    attempt(record.name, 'close a stray route', () => closeStrayRoute(cluster));
  for (const extra of wholeStack(slot.config, record).filter(isExtra)) {
    const task = cluster.tending(extra.name);
    const running = recorded(slot, extra);

    // The vault's data may be on its way to another Postgres.
    if (task.busy || (record.storeChange && extra.role === 'vault')) continue;
    if (!running || !cluster.isServing(running)) {
      attempt(record.name, `start ${extra.name}`, () =>
        task.run((cancelled) => bringUp(slot, [extra], cancelled)),
      );
    } else if (
      !rolling &&
      extra.role !== 'link' &&
      Date.now() - Date.parse(running.startedAt ?? '') > renewAfterMs
    ) {
      attempt(record.name, `renew ${extra.name}`, () => task.run(() => stopMember(cluster, running)));
    } else if (extra.upkeep && isDue(`${record.name} ${extra.name}`)) {
      task
        .run(async (cancelled) => extra.upkeep?.(slot, cancelled))
        .catch((error) => slot.host.log.warn({ cluster: record.name, member: extra.name }, messageOf(error)));
    }
  }
}
