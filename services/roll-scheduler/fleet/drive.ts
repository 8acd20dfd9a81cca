import { lastStored, storeOnce } from '../../../shared/bus/streams.ts';
import type { Phase } from '../../../shared/contract/event.ts';
import type { FilesRequest } from '../../../shared/contract/files.ts';
import { ownLogin } from '../../../shared/contract/login.ts';
import { slotChangeFor } from '../../../shared/contract/operation.ts';
import { report } from '../../../shared/contract/report.ts';
import { streams, subjects } from '../../../shared/contract/subjects.ts';
import { compareVersions } from '../../../shared/contract/version.ts';
import { hasCode, messageOf } from '../../../shared/system/errors.ts';
import { sleep, within } from '../../../shared/system/time.ts';
import { decide } from '../api/decide.ts';
import { askHost, fetchOptions } from '../hosts/calls.ts';
import { answeringHost } from '../hosts/replicas.ts';
import { beforeStart } from '../operations/steer.ts';
import { persevere } from '../queue/dispatcher.ts';
import { enqueueRequest } from '../queue/queue.ts';
import { queueOf, type Scheduler } from '../storage.ts';
import { advanceFleet, nameOf, requestFor, type Sighting, soakers } from './machine.ts';
import { unstage } from './staged.ts';
import { type Fleet, type Member, membersIn, summaryOf } from './state.ts';
import { rollOfTurn, takeTurn } from './turn.ts';

const tickMs = 1000;

/** A fleet that pauses or stops takes back the rolls that have started nothing. A cancel takes back all that it can. */
function phasesToWithdraw({ stop, paused }: Fleet): Phase[] | undefined {
  if (!stop && !paused) return undefined;
  return [...beforeStart, ...(stop?.outcome === 'cancelled' ? (['backingUp', 'placing'] as const) : [])];
}

/** Who has stopped or paused a fleet. A halt is Baton's own decision. */
function stopperOf({ stop, decisions = [] }: Fleet): string | undefined {
  if (stop?.outcome === 'halted') return ownLogin;
  return decisions.findLast(({ verb }) => verb === (stop ? 'cancel' : 'pause'))?.login;
}

async function withdrawIfHeld(scheduler: Scheduler, fleet: Fleet, { cluster, roll }: Member): Promise<void> {
  const phases = phasesToWithdraw(fleet);
  if (!phases) return;
  const order = { cluster, id: roll, login: stopperOf(fleet), requestedBy: nameOf(fleet) };
  await decide(scheduler, 'abort', order, phases).catch(
    (error) => hasCode(error, 'WrongPhase', 'UnknownRoll', 'UnknownCluster') || Promise.reject(error),
  );
}

/** Sees to it that a member's roll is queued, and looks for its report. Each part can be repeated. */
async function lookAtRoll(scheduler: Scheduler, fleet: Fleet, member: Member): Promise<Sighting | undefined> {
  const { cluster, host, roll = '' } = member;
  const stored = await lastStored(scheduler.bus, streams.reports, subjects.report(cluster, roll));
  try {
    // Also if there is a report, since this finds out whether it is another request's.
    await enqueueRequest(scheduler, { cluster, host, request: requestFor(fleet, member) });
    if (stored) return { of: 'roll', roll, report: report.parse(stored) };
    await withdrawIfHeld(scheduler, fleet, member);
  } catch (error) {
    if (hasCode(error, 'IdTaken'))
      return {
        of: 'roll',
        roll,
        report: { outcome: 'refused', error: messageOf(error), errorCode: 'IdTaken' },
      };
    if (!hasCode(error, 'Busy', 'UnknownCluster')) throw error;
  }
  return undefined;
}

/** Our own loss of NATS says nothing about a host. */
function blame({ bus }: Scheduler, error: unknown, signal: AbortSignal): string {
  signal.throwIfAborted();
  if (!bus.connected) throw error;
  return messageOf(error);
}

async function fetchFor(
  scheduler: Scheduler,
  fleet: Fleet,
  member: Member,
  signal: AbortSignal,
): Promise<Sighting> {
  const input = {
    cluster: member.cluster,
    operation: slotChangeFor({ ...requestFor(fleet, member), id: 'fetch' }),
  };
  const options = { ...fetchOptions(scheduler, { signal }), absenceMs: undefined };
  const host = (await answeringHost(scheduler, member.cluster)) ?? member.host;
  const error = await askHost(scheduler, host, ['slot-placer', 'preview'], input, options).then(
    () => undefined,
    (cause) => blame(scheduler, cause, signal),
  );
  return { of: 'fetch', error };
}

/** A rollback of settings leaves the version as it is, so only its report shows it. */
async function wasTakenBack({ bus }: Scheduler, cluster: string): Promise<boolean> {
  const last = report.safeParse(await lastStored(bus, streams.reports, subjects.report(cluster, '*'))).data;
  return last?.outcome === 'succeeded' && (last.action === 'rollback' || last.action === 'restore');
}

async function healthOf(
  scheduler: Scheduler,
  { cluster, host: selected, toVersion }: Member,
  signal: AbortSignal,
): Promise<Sighting> {
  // In this order, since the entry goes only when the report is stored.
  const isBeingMended = (await queueOf(scheduler, cluster)).some(({ repair }) => repair);
  if (await wasTakenBack(scheduler, cluster))
    return { of: 'health', error: 'it was rolled back or restored' };
  const host = (await answeringHost(scheduler, cluster)) ?? selected;
  const options = { timeoutMs: 15_000, patienceMs: scheduler.config.bounds.hostSilence, signal };
  const error = await askHost(scheduler, host, ['host-authority', 'observe'], { cluster }, options).then(
    ({ ready, message, version = toVersion }) => {
      if (compareVersions(version, toVersion) < 0) return `it has gone back to ${version}`;
      return ready ? undefined : message;
    },
    (cause) => blame(scheduler, cause, signal),
  );
  return { of: 'health', error, isBeingMended };
}

/** Takes no lock: every write is a compare-and-set, and every action can be made twice. */
async function drive(scheduler: Scheduler, id: string, stopped: AbortSignal): Promise<void> {
  const { fleets, bus } = scheduler;
  const ended = new AbortController();
  const signal = AbortSignal.any([stopped, ended.signal]);
  /** By host, one at a time. They can take minutes, during which the fleet must still hear a cancel. */
  const fetches = new Map<string, { cluster: string; sighting: Promise<Sighting> }>();

  async function lookAtFetch(fleet: Fleet, member: Member): Promise<Sighting | undefined> {
    const { cluster, host } = member;
    const known = fetches.get(host);
    const fetch =
      known?.cluster === cluster ? known : { cluster, sighting: fetchFor(scheduler, fleet, member, signal) };
    fetches.set(host, fetch);
    return within(fetch.sighting, tickMs);
  }

  /** A create takes a while too. */
  const turns = new Map<string, ReturnType<typeof takeTurn>>();

  async function lookAtTurn(
    fleet: Fleet,
    request: FilesRequest,
    member: Member,
  ): Promise<Sighting | undefined> {
    const { cluster, roll = '' } = member;
    let found = await rollOfTurn(scheduler, member);
    if (found === 'none') {
      const key = `${cluster} ${roll}`;
      const turn = turns.get(key) ?? takeTurn(scheduler, { ...fleet, request }, member, signal);
      turns.set(key, turn);
      const taken = await within(turn, tickMs);
      if (!taken) return undefined;
      // The file may need a roll by now although its dry run found none, or the other way round.
      found = await rollOfTurn(scheduler, member);
      const { code: errorCode, message: error } = taken.failure ?? {};
      if (found === 'none')
        return { of: 'roll', roll, report: { outcome: error ? 'failed' : 'succeeded', error, errorCode } };
    }
    if (found !== 'queued') return { of: 'roll', roll, report: found };
    await withdrawIfHeld(scheduler, fleet, member);
    return undefined;
  }

  const unstaged = new Set<string>();

  /** Another scheduler may still be at a turn that has been judged, and must then change nothing. */
  async function unstageEnded(fleet: Fleet): Promise<void> {
    for (const { cluster, action } of membersIn(fleet, 'succeeded', 'failed', 'notRolled')) {
      if (action && !unstaged.has(cluster)) await unstage(scheduler, id, cluster);
      unstaged.add(cluster);
    }
  }

  const lookAt = (fleet: Fleet, member: Member): Promise<Sighting | undefined> =>
    'files' in fleet.request
      ? lookAtTurn(fleet, fleet.request, member)
      : lookAtRoll(scheduler, fleet, member);

  try {
    for (let fleet = (await fleets.get(id)).value; fleet && !signal.aborted; ) {
      await unstageEnded(fleet);
      if (fleet.doneAt) {
        await storeOnce(bus, subjects.fleetReport(id), summaryOf(fleet));
        return await fleets.delete(id);
      }
      const now: Fleet = fleet;
      const nextToFetch = new Map(
        (now.stop ? [] : membersIn(now, 'fetching')).reverse().map((member) => [member.host, member]),
      );
      const soaking = now.soakUntil === undefined || now.stop ? [] : soakers(now);
      const sightings = new Map<string, Sighting>();
      const note = async ({ cluster }: Member, look: Promise<Sighting | undefined>): Promise<void> => {
        const seen = await look;
        if (seen) sightings.set(cluster, seen);
      };
      await Promise.all([
        ...[...nextToFetch.values()].map((member) => note(member, lookAtFetch(now, member))),
        ...membersIn(now, 'rolling').map((member) => note(member, lookAt(now, member))),
        ...soaking.map((member) => note(member, healthOf(scheduler, member, signal))),
      ]);
      fleet = await fleets.change(id, (latest) => {
        const next = latest && advanceFleet(latest, sightings, Date.now());
        return JSON.stringify(next) === JSON.stringify(latest) ? undefined : next;
      });
      // A look at a fetch has waited already, and the end of one roll makes room for the next.
      const hasEnded = [...sightings.values()].some(({ of }) => of === 'roll');
      if (!fleet?.doneAt && nextToFetch.size === 0 && !hasEnded) await sleep(tickMs, signal);
    }
  } finally {
    ended.abort();
  }
}

/** Drives every fleet that is stored, and each that is added. */
export function driveFleets(scheduler: Scheduler, signal: AbortSignal): Promise<void> {
  const driven = new Set<string>();
  return scheduler.fleets.watch(signal, ({ key: id, isDeleted }) => {
    if (isDeleted || driven.has(id)) return;
    driven.add(id);
    void persevere({ ...scheduler, signal }, `fleet ${id}`, () => drive(scheduler, id, signal)).finally(() =>
      driven.delete(id),
    );
  });
}
