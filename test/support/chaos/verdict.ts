import { appendFileSync, readFileSync } from 'node:fs';
import { expect, inject } from 'vitest';
import { otherSlot } from '../../../shared/contract/fields.ts';
import { expectedMembers } from '../../../shared/host/record.ts';
import { storeRoute } from '../../../shared/host/relay/protocol.ts';
import { Load } from '../../../shared/kube/load/load.ts';
import { allPids, listensOn } from '../../../shared/system/procfs.ts';
import { within } from '../../../shared/system/time.ts';
import { allReports, expectNoHarm, lightMix, pidsOf, processesUsing } from '../cluster.ts';
import { cluster, patiently } from './rig.ts';

/** Baton's own processes, and their children, know their state directory from the environment. */
function processesOf({ layout }) {
  return allPids().filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, 'utf8')
        .split('\0')
        .includes(`BATON_STATE_DIR=${layout.root}`);
    } catch {
      return false;
    }
  });
}

/** One slot serves, and nothing is left of the other: no process, port or route. */
async function expectOneSlot({ baton, record, daemons }) {
  const { activeSlot, slots, members, roll } = record;
  // A bare claim is all that a host which was cut off may keep. It gives way to the next roll.
  expect(roll?.stage ?? 'claimed').toBe('claimed');
  expect(members.map(({ name, slot = activeSlot }) => `${slot} ${name}`).sort()).toEqual(
    expectedMembers(record)
      .map((name) => `${activeSlot} ${name}`)
      .sort(),
  );
  const pids = pidsOf(baton, cluster);
  expect(processesUsing(baton.layout.cluster(cluster, '/'))).toEqual(pids);
  const own = processesOf(baton);
  const known = [...Object.values(daemons), ...baton.processes('relay').slice(0, 1)].map(({ pid }) => pid);
  expect(own.filter((pid) => !known.includes(pid))).toEqual([]);

  const idlePorts = Object.values(slots[otherSlot(activeSlot)]?.ports ?? {});
  expect(idlePorts.filter((port) => [...pids, ...own].some((pid) => listensOn(pid, port)))).toEqual([]);
  const routes = await baton.relay.send('list', {});
  expect(Object.fromEntries(routes.map(({ route, backend }) => [route, backend]))).toEqual({
    [cluster]: `127.0.0.1:${slots[activeSlot].ports.server}`,
    [storeRoute(cluster, activeSlot)]: `127.0.0.1:${slots[activeSlot].ports.kine}`,
  });
  expect((await baton.kube(cluster, '/version')).gitVersion).toBe(slots[activeSlot].spec.version);
}

/** The roll has this one report, and its host tells the same story. */
async function expectOneReport({ baton, record }, report) {
  expect(await allReports(baton, cluster, report.id)).toEqual([report]);
  const endings = record.recentRolls.filter(({ id }) => id === report.id).map(({ ending }) => ending.outcome);
  // A refusal need not have reached the host.
  if (report.outcome !== 'refused' || endings.length > 0) expect(endings).toEqual([report.outcome]);
}

/**
 * Does `work`, which returns its rolls' reports, under clients that never retry, and checks all that
 * must hold after any fault. Only a fault that `hitsTheDataPath` may cost a request.
 */
export async function survive(rig, kind, work, { hitsTheDataPath = false } = {}) {
  const { baton } = rig;
  const before = rig.record.activeSlot;
  rig.faults = 0;
  const load = await Load.start(baton.endpoint(cluster), lightMix);
  try {
    const reports = [await work()].flat();
    await rig.allAnswer();
    await patiently(async () => {
      const { ready, roll, message } = await baton.status(cluster);
      expect({ ready, roll }, message).toEqual({ ready: true });
    });
    const counts = await load.finish();
    const figures = { kind, faults: rig.faults, rolls: reports.length, ...counts };
    appendFileSync(inject('figures'), `${JSON.stringify(figures)}\n`);

    expectNoHarm(hitsTheDataPath ? { ...counts, errors: [], failures: 0 } : counts);
    for (const report of reports) await expectOneReport(rig, report);
    const swaps = reports.filter(({ outcome }) => outcome === 'succeeded').length;
    expect(rig.record.activeSlot).toBe(swaps % 2 ? otherSlot(before) : before);
    await expectOneSlot(rig);
    for (const [name, { deaths }] of Object.entries(rig.daemons))
      expect(deaths.splice(0), `${name} died by itself`).toEqual([]);
    return reports;
  } finally {
    load.abandon();
  }
}

let rolls = 0;
export const nextId = () => `roll-${++rolls}`;

/** Requests a roll for which `faults` lie in wait. Returns its report, once they are all over. */
export async function rollThrough(rig, faults, fields = {}, id = nextId()) {
  const over = faults.then(() => true);
  await rig.request(id, fields);
  const reported = rig.report(id);
  await Promise.race([over, reported]);
  const report = await reported;
  if (!(await within(over, 30_000))) throw new Error(`a fault never landed: ${JSON.stringify(report)}`);
  return report;
}
