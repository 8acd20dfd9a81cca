import { durationMs } from '../../../shared/contract/duration.ts';
import type { Signed } from '../../../shared/contract/login.ts';
import type { Report } from '../../../shared/contract/report.ts';
import type { RollRequest } from '../../../shared/contract/request.ts';
import { compareVersions } from '../../../shared/contract/version.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { type Fleet, type Member, membersIn } from './state.ts';

// A fleet's roll, as a pure function of its state and of what was seen of its clusters.

const longestError = 400;
/** How often a cluster may be seen not Ready in the soak after its wave. */
const mostStrikes = 3;

export type Sighting =
  | { of: 'fetch'; error?: string }
  | {
      of: 'roll';
      roll: string;
      report: Pick<Report, 'outcome' | 'error' | 'errorCode' | 'fromVersion' | 'decisions'>;
    }
  | { of: 'health'; error?: string; isBeingMended?: boolean };

/** The `requestedBy` with which a fleet calls off its own rolls. */
export const nameOf = ({ request }: Fleet): string => `fleet ${request.id}`;

export const reasonOf = ({ id, reason }: Fleet['request']): string =>
  `fleet ${id}${reason ? `: ${reason}` : ''}`;

export function requestFor(
  { request, login }: Fleet,
  { roll = '', fromVersion, toVersion }: Member,
): Signed<RollRequest> {
  // Another roll may have moved the cluster since, and this would then be a step back.
  return {
    ...request.roll,
    id: roll,
    kind: 'cluster',
    version: toVersion,
    expectVersion: fromVersion,
    login,
    requestedBy: request.requestedBy,
    reason: reasonOf(request),
  };
}

const failed = (member: Member, error: string): Member => ({
  ...member,
  state: 'failed',
  error: error.slice(0, longestError),
});

function absorb(fleet: Fleet, member: Member, seen: Sighting | undefined): Member {
  if (seen?.of === 'fetch' && member.state === 'fetching')
    return seen.error ? failed(member, seen.error) : { ...member, state: 'pending' };
  if (seen?.of === 'health' && member.state === 'succeeded' && fleet.soakUntil !== undefined) {
    const strikes = (member.strikes ?? 0) + Number(Boolean(seen.error));
    return strikes >= mostStrikes
      ? failed(member, `after its roll: ${seen.error}`)
      : { ...member, strikes, ailing: Boolean(seen.error || seen.isBeingMended) };
  }
  if (seen?.of !== 'roll' || member.state !== 'rolling' || seen.roll !== member.roll) return member;
  const { outcome, error, errorCode, fromVersion = member.fromVersion, decisions = [] } = seen.report;
  if (outcome === 'succeeded') return { ...member, state: 'succeeded' };
  // Another roll has brought it there meanwhile. A file asks for more than a version.
  if (
    !member.action &&
    errorCode === 'UnexpectedVersion' &&
    compareVersions(fromVersion, member.toVersion) >= 0
  )
    return { ...member, state: 'skipped' };
  // A pause may have come too late for the roll, and somebody else has then aborted it.
  const isByOthers = decisions.some(
    ({ verb, requestedBy }) => verb === 'abort' && requestedBy !== nameOf(fleet),
  );
  const isWithdrawn = fleet.stop || (member.withdrawn && !isByOthers);
  if (errorCode !== 'Cancelled' || !isWithdrawn || outcome === 'failed')
    return { ...failed(member, `${outcome}: ${error}`), ...(member.action && { errorCode }) };
  return { ...member, state: 'pending', withdrawn: undefined, tries: (member.tries ?? 0) + 1 };
}

function haltFor(fleet: Fleet): Fleet['stop'] {
  const failures = membersIn(fleet, 'failed');
  const canary = failures.find(({ wave }) => wave === 0);
  if (canary) return { outcome: 'halted', error: `the canary ${canary.cluster} failed` };
  const { failureBudget } = fleet.request;
  if (failures.length <= failureBudget) return undefined;
  return {
    outcome: 'halted',
    error: `${failures
      .slice(0, 10)
      .map(({ cluster }) => cluster)
      .join(', ')} failed, and the failure budget is ${failureBudget}`,
  };
}

function startRolls(fleet: Fleet): Fleet {
  const { id, maxParallel, maxPerHost } = fleet.request;
  const hosts = membersIn(fleet, 'rolling').map(({ host }) => host);
  const members = fleet.members.map((member): Member => {
    const hasRoom =
      hosts.length < maxParallel && hosts.filter((host) => host === member.host).length < maxPerHost;
    if (member.state !== 'pending' || member.wave !== fleet.wave || !hasRoom) return member;
    hosts.push(member.host);
    return { ...member, state: 'rolling', roll: `fleet${member.tries ? member.tries + 1 : ''}-${id}` };
  });
  return { ...fleet, members };
}

/** A cluster that has failed may be the one that was to replace a pruned one, so nothing is pruned after a failure. */
function spareUnlisted(members: Member[]): Member[] {
  if (!members.some(({ state, action }) => state === 'failed' && action !== 'prune')) return members;
  return members.map((each) =>
    each.action === 'prune' && each.state === 'pending' ? { ...each, state: 'notRolled' } : each,
  );
}

export function advanceFleet(before: Fleet, sightings: Map<string, Sighting>, now: number): Fleet {
  if (before.doneAt) return before;
  const seen = {
    ...before,
    members: spareUnlisted(
      before.members.map((member) => absorb(before, member, sightings.get(member.cluster))),
    ),
  };
  const fleet = { ...seen, stop: seen.stop ?? haltFor(seen) };
  const left = membersIn(
    fleet,
    ...(fleet.stop ? (['rolling'] as const) : (['fetching', 'pending', 'rolling'] as const)),
  );
  if (left.length === 0) {
    const members = fleet.members.map(
      (member): Member =>
        member.state === 'fetching' || member.state === 'pending'
          ? { ...member, state: 'notRolled' }
          : member,
    );
    return { ...fleet, members, soakUntil: undefined, doneAt: timestamp(now) };
  }
  if (fleet.stop || fleet.paused || membersIn(fleet, 'fetching').length > 0) return fleet;
  if (left.some(({ wave }) => wave === fleet.wave)) return startRolls(fleet);

  const rolled = soakers(fleet);
  const soakUntil = fleet.soakUntil ?? now + durationMs(fleet.request.soak);
  if (rolled.length > 0 && (now < soakUntil || rolled.some(({ ailing }) => ailing)))
    return { ...fleet, soakUntil };
  return startRolls({ ...fleet, soakUntil: undefined, wave: Math.min(...left.map(({ wave = 0 }) => wave)) });
}

/** The clusters that the soak after the present wave watches. A file that took no roll gives it nothing to watch. */
export const soakers = (fleet: Fleet): Member[] =>
  membersIn(fleet, 'succeeded').filter(
    ({ wave, action = 'roll' }) => wave === fleet.wave && action === 'roll',
  );

export function steerBy(fleet: Fleet, action: 'pause' | 'resume' | 'cancel'): Fleet {
  if (action === 'cancel')
    return { ...fleet, stop: fleet.stop ?? { outcome: 'cancelled', error: 'it was cancelled' } };
  if (action === 'resume') return { ...fleet, paused: undefined };
  return {
    ...fleet,
    paused: true,
    members: fleet.members.map((member) =>
      member.state === 'rolling' ? { ...member, withdrawn: true } : member,
    ),
  };
}
