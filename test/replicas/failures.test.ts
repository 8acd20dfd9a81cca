// @module-tag real
// @module-tag offline
// @module-tag root
// @module-tag alone

import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { cannotRun } from '../support/skips.ts';
import { recorded } from './clients.ts';
import { controllersWork, withOneLeader } from './leaders.ts';
import { addressOf, obstacle, three, useRig } from './rig.ts';

const writesWithinMs = 3000;
const controllersWithinMs = 20_000;

const faults = [
  ['killed', 'kill', 'boot'],
  ['frozen', 'freeze', 'thaw'],
  ['cut off', 'cut', 'mend'],
];
const cases = faults.flatMap(([fault, begin, end]) => three.map((host) => [host, fault, begin, end]));

describe.skipIf(cannotRun(obstacle))('three replicas on etcd', () => {
  const rig = useRig();
  beforeAll(() => rig.create({ hosts: three }));

  /** The host that all members of etcd name as their leader. */
  async function etcdLeader() {
    const named = () => new Set(three.map((host) => rig.recordOf(host).replica.membership?.leader));
    await expect.poll(() => [...named()]).toEqual([expect.any(String)]);
    return [...named()][0];
  }

  async function survives(victim, _fault, begin, end) {
    await rig.serving(three);
    const others = three.filter((host) => host !== victim);
    let [ledEtcd, faultAt, struckAfterMs, controllersAfterMs, writes] = [];

    async function failAndReturn() {
      await sleep(1000);
      ledEtcd = (await etcdLeader()) === victim;
      faultAt = Date.now();
      await rig[begin](victim);
      // A write that was sent while the fault was being made may have come before it.
      struckAfterMs = Date.now() - faultAt;
      try {
        await controllersWork(rig, others[0]);
        controllersAfterMs = Date.now() - faultAt;
        await expect.poll(() => rig.endpointsAt(others[0])).toEqual(others.map(addressOf));
      } finally {
        await rig[end](victim);
      }
      await rig.serving(three);
    }
    await withOneLeader(rig, three, async () => {
      writes = await recorded(rig, three, failAndReturn);
    });

    for (const host of others) {
      const timed = writes[host].map(({ startedAt, endedAt, error }) => ({
        sentMs: startedAt - faultAt,
        answeredMs: endedAt - faultAt,
        error,
      }));
      const failed = timed.filter(({ error }) => error);
      const later = timed.filter(({ error, sentMs }) => !error && sentMs > struckAfterMs);
      // The first answer to a later write shows that the election is over.
      const resumedMs = Math.min(...later.map(({ answeredMs }) => answeredMs));
      const isExcused = ({ sentMs, answeredMs }) => ledEtcd && answeredMs >= 0 && sentMs < resumedMs;
      console.log(
        JSON.stringify({ victim, ledEtcd, host, failed: failed.length, resumedMs, controllersAfterMs }),
      );
      expect(
        failed.filter((write) => !isExcused(write)),
        `the failed writes through ${host}`,
      ).toEqual([]);
      expect(resumedMs).toBeLessThan(writesWithinMs);
    }
    expect(controllersAfterMs).toBeLessThan(controllersWithinMs);
  }

  describe('with NATS up', () => {
    it.each(cases)('survive that %s is %s', survives);
  });

  describe('with NATS down', () => {
    beforeAll(() => rig.stopNats());
    afterAll(() => rig.startNats());
    it.each(cases)('survive that %s is %s', survives);
  });
});
