import { lastStored } from '../../../shared/bus/streams.ts';
import type { apiVerbs } from '../../../shared/contract/api.ts';
import {
  type FleetRequest,
  type FleetSummary,
  fleetSummary,
  parseTarget,
} from '../../../shared/contract/fleet.ts';
import { idTaken } from '../../../shared/contract/request-identity.ts';
import { streams, subjects } from '../../../shared/contract/subjects.ts';
import type { CallContext, InputOf } from '../../../shared/contract/verbs.ts';
import { BatonError, hasCode } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { withNewestPatches } from '../channel/lists.ts';
import { steerBy } from '../fleet/machine.ts';
import { type Candidate, matches, select } from '../fleet/select.ts';
import { digestOfFleet, type Fleet, membersIn, summaryOf } from '../fleet/state.ts';
import { describeOn } from '../hosts/calls.ts';
import { hindmostHost } from '../hosts/replicas.ts';
import type { Scheduler } from '../storage.ts';

const atOnce = 32;

/** Every running cluster, and the names of those whose host cannot say. */
export async function takeStock(
  scheduler: Scheduler,
  except = new Set<string>(),
): Promise<{ candidates: Candidate[]; unreachable: string[] }> {
  const stock: Awaited<ReturnType<typeof takeStock>> = { candidates: [], unreachable: [] };
  const look = async (cluster: string): Promise<void> => {
    const host = await hindmostHost(scheduler, cluster);
    if (!host) return;
    await describeOn(scheduler, host, cluster, { timeoutMs: 15_000, patienceMs: 5000, absenceMs: 1000 }).then(
      ({ spec, state, createdAt }) => state === 'running' && stock.candidates.push({ host, spec, createdAt }),
      (error) => hasCode(error, 'UnknownCluster', 'Moved') || stock.unreachable.push(cluster),
    );
  };
  const names = (await scheduler.index.keys()).filter((name) => !except.has(name)).sort();
  while (names.length > 0) await Promise.all(names.splice(0, atOnce).map(look));
  return stock;
}

export async function findFleet(scheduler: Scheduler, id: string): Promise<FleetSummary | undefined> {
  // In this order, since the state goes only when the report is stored.
  const { value } = await scheduler.fleets.get(id);
  const stored = await lastStored(scheduler.bus, streams.fleetReports, subjects.fleetReport(id));
  return stored ? fleetSummary.parse(stored) : value && summaryOf(value);
}

export async function listFleets(scheduler: Scheduler, id: string | undefined): Promise<FleetSummary[]> {
  const found = await Promise.all(
    (id ? [id] : await scheduler.fleets.keys()).map((each) => findFleet(scheduler, each)),
  );
  if (id && !found[0]) throw new BatonError('UnknownFleet', `there is no fleet roll ${id}`);
  return found.flatMap((each) => each ?? []);
}

/** A summary without a digest is judged by its selector and its versions. */
function requireOwn(known: FleetSummary, request: FleetRequest): FleetSummary {
  const versions = request.to.map((each) => parseTarget(each)?.version);
  const isOwn = known.requestDigest
    ? known.requestDigest === digestOfFleet(request)
    : known.selector === request.selector &&
      known.clusters.every(({ toVersion }) => versions.includes(toVersion));
  if (!isOwn) throw idTaken(request.id, 'another fleet roll');
  return known;
}

/** What a fleet roll did to a cluster says nothing of a later cluster of that name. */
async function requireSameClusters(
  scheduler: Scheduler,
  { id, clusters, doneAt }: FleetSummary,
): Promise<void> {
  if (!doneAt) return;
  const newer = (await takeStock(scheduler)).candidates.find(
    ({ spec, createdAt = '' }) => createdAt > doneAt && clusters.some(({ cluster }) => cluster === spec.name),
  );
  if (newer) throw idTaken(id, `a fleet roll of an earlier cluster named ${newer.spec.name}`);
}

/** Starts a fleet's roll. The same request again gives the roll that it has started. */
export async function rollFleet(
  scheduler: Scheduler,
  { dryRun, ...request }: InputOf<typeof apiVerbs.rollFleet>,
  context: CallContext,
): Promise<FleetSummary> {
  const known = await findFleet(scheduler, request.id);
  if (known) {
    await requireSameClusters(scheduler, requireOwn(known, request));
    return known;
  }
  const { candidates, unreachable } = await takeStock(scheduler);
  const chosen = candidates.filter(({ spec }) => matches(request.selector, spec.labels));
  const to = await withNewestPatches(scheduler, request.to, chosen, context);
  const fleet: Fleet = {
    request,
    login: context.login,
    members: select({ ...request, to }, chosen),
    unreachable,
    wave: 0,
    startedAt: timestamp(),
  };
  const wanted = new Set(membersIn(fleet, 'fetching').map(({ cluster }) => cluster));
  for (const other of await listFleets(scheduler, undefined)) {
    const shared = other.clusters.find(({ cluster, state }) => wanted.has(cluster) && state !== 'skipped');
    if (shared && other.id !== request.id && other.phase !== 'done')
      throw new BatonError(
        'Busy',
        `${shared.cluster} is in fleet roll ${other.id}: wait for that, or run \`baton fleet cancel ${other.id}\``,
      );
  }
  if (dryRun) return summaryOf(fleet);
  const first = await scheduler.fleets.change(request.id, (stored) => (stored ? undefined : fleet));
  return requireOwn(summaryOf(first ?? fleet), request);
}

export async function steerFleet(
  scheduler: Scheduler,
  { id, action, requestedBy }: InputOf<typeof apiVerbs.steerFleet>,
  login: string | undefined,
): Promise<FleetSummary> {
  const fleet = await scheduler.fleets.change(id, (stored) => {
    if (!stored || stored.doneAt) return undefined;
    const steered = steerBy(stored, action);
    // An order that changes nothing, such as a second copy of this call, is no decision.
    if (steered.paused === stored.paused && steered.stop === stored.stop) return steered;
    const decided = { verb: action, at: timestamp(), login, requestedBy };
    return { ...steered, decisions: [...(stored.decisions ?? []), decided] };
  });
  if (fleet && !fleet.doneAt) return summaryOf(fleet);
  const [ended] = await listFleets(scheduler, id);
  throw new BatonError('WrongPhase', `fleet roll ${id} has ended: ${ended?.outcome}`);
}
