// A roll's dealings with a terminating front.

import type { RequestCounts } from '../../../shared/contract/counts.ts';
import { terminates } from '../../../shared/contract/front.ts';
import type { Findings } from '../../../shared/contract/report.ts';
import type { Slot } from '../../../shared/control-plane/members/slot.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { askEach, countRequests, terminatorsOf } from '../../../shared/host/terminator/client.ts';
import { courseOf, serverIn } from '../../../shared/host/terminator/course.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { isAlive } from '../../../shared/system/procfs.ts';
import { becomes } from '../../../shared/system/time.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { noteHarm } from './mishaps.ts';
import { raisesMinor } from './new-minor.ts';
import { requireProven } from './pause.ts';

/** Lets the front connect to a new slot while that is being proven. */
export async function prepareFront({ host, record, name }: Slot): Promise<void> {
  if (!terminates(slotOf(record, name).spec)) return;
  await askEach(terminatorsOf(host.layout, record.name), async (each) =>
    each.send('prepare', courseOf(host.layout, { ...record, activeSlot: name })),
  );
}

export async function sendCanary(cluster: Cluster, share: number): Promise<RequestCounts> {
  const { name, record, host } = requireProven(cluster, 'be a canary');
  const server = serverIn(record, name);
  // A canary may be aborted, and the old minor would then have to read what clients had written through the new one.
  const onlyReads = raisesMinor(cluster);
  await askEach(terminatorsOf(host.layout, cluster.name), (each) =>
    each.send('canary', { ...server, share, onlyReads }),
  );
  const counts = await countRequests(host.layout, cluster.name, { onlyReads });
  if (!counts) throw new BatonError('FrontUnavailable', `the terminator of ${cluster.name} does not answer`);
  return counts;
}

/**
 * Waits until the front has nothing more under way on a slot that gets no new requests, and at the bound ends
 * what is left. `check` throws if the slot must stay after all. Undefined if the cluster has no terminator.
 */
export async function leaveSlot(
  slot: Slot,
  boundMs: number,
  mishaps: string[],
  check: () => void = () => {},
): Promise<Findings | undefined> {
  const {
    host: { layout },
    record,
    name,
  } = slot;
  const terminators = terminatorsOf(layout, record.name);
  if (terminators.length === 0 || !record.slots[name]?.ports.server) return undefined;
  const server = serverIn(record, name);
  const { backend } = server;
  await askEach(terminators, (each) => each.send('canary', { ...server, share: 0 }));
  await becomes(async () => {
    check();
    const living = terminators.filter(({ id }) => isAlive(id));
    const answers = await askEach(living, (each) => each.send('open', { backend }));
    return answers.filter(({ open }) => open === 0).length === living.length;
  }, boundMs);

  const released = await askEach(terminators, (each) => each.send('release', { backend }));
  for (const counts of released) noteHarm(slot, counts);
  if (released.length < terminators.filter(({ id }) => isAlive(id)).length)
    mishaps.push('a terminator did not answer, so what its clients saw is not counted');
  return { requests: await countRequests(layout, record.name) };
}
