// A roll's dealings with a terminating front.

import type { RequestCounts } from '../../../shared/contract/counts.ts';
import type { Findings } from '../../../shared/contract/report.ts';
import { BatonError } from '../../../shared/errors.ts';
import { isAlive } from '../../../shared/system/procfs.ts';
import { askEach, countRequests, terminatorsOf } from '../../../shared/terminator/client.ts';
import { serverIn } from '../../../shared/terminator/course.ts';
import { becomes } from '../../../shared/time.ts';
import type { Cluster } from '../cluster.ts';
import type { Site } from '../members/member.ts';
import { requireProven } from './hold.ts';
import { noteHarm } from './mishaps.ts';
import { raisesMinor } from './new-minor.ts';

export async function sendCanary(cluster: Cluster, share: number): Promise<RequestCounts> {
  const { slot, record, host } = requireProven(cluster, 'be a canary');
  const server = serverIn(record, slot);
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
  site: Site,
  boundMs: number,
  mishaps: string[],
  check: () => void = () => {},
): Promise<Findings | undefined> {
  const {
    host: { layout },
    record,
    slot,
  } = site;
  const terminators = terminatorsOf(layout, record.name);
  if (terminators.length === 0 || !record.slots[slot]?.ports.server) return undefined;
  const server = serverIn(record, slot);
  const { backend } = server;
  await askEach(terminators, (each) => each.send('canary', { ...server, share: 0 }));
  await becomes(async () => {
    check();
    const living = terminators.filter(({ id }) => isAlive(id));
    const answers = await askEach(living, (each) => each.send('open', { backend }));
    return answers.filter(({ open }) => open === 0).length === living.length;
  }, boundMs);

  const released = await askEach(terminators, (each) => each.send('release', { backend }));
  for (const counts of released) noteHarm(site, counts);
  if (released.length < terminators.filter(({ id }) => isAlive(id)).length)
    mishaps.push('a terminator did not answer, so what its clients saw is not counted');
  return { requests: await countRequests(layout, record.name) };
}
