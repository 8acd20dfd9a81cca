import * as z from 'zod';
import { filesRequest } from '../../../shared/contract/files.ts';
import {
  type FleetSummary,
  fleetMember,
  fleetRequest,
  fleetSummary,
} from '../../../shared/contract/fleet.ts';
import { decided } from '../../../shared/contract/login.ts';
import { canonicalJson } from '../../../shared/contract/request-identity.ts';
import { digestOf } from '../../../shared/system/digest.ts';
import { timestamp } from '../../../shared/system/time.ts';

const member = fleetMember.extend({
  /** How many of its rolls have been withdrawn for a pause, and whether the present one may be. */
  tries: z.number().optional(),
  withdrawn: z.boolean().optional(),
  /** In a soak: how often it has been seen not Ready, and whether the last look left a doubt. */
  strikes: z.number().optional(),
  ailing: z.boolean().optional(),
});
export type Member = z.infer<typeof member>;

export const fleetState = z.object({
  request: z.union([fleetRequest, filesRequest]),
  login: z.string().optional(),
  decisions: z.array(decided).optional(),
  members: z.array(member),
  unreachable: z.array(z.string()),
  /** Which wave may roll. */
  wave: z.number(),
  soakUntil: z.number().optional(),
  paused: z.boolean().optional(),
  /** Once set, no roll starts, and the fleet ends when those under way have. */
  stop: z.object({ outcome: z.enum(['halted', 'cancelled']), error: z.string() }).optional(),
  startedAt: z.string(),
  doneAt: z.string().optional(),
});
export type Fleet = z.infer<typeof fleetState>;

export const membersIn = ({ members }: Fleet, ...states: Member['state'][]): Member[] =>
  members.filter(({ state }) => states.includes(state));

function phaseOf(fleet: Fleet): FleetSummary['phase'] {
  if (fleet.doneAt) return 'done';
  if (fleet.stop) return 'stopping';
  if (fleet.paused) return 'paused';
  if (membersIn(fleet, 'fetching').length > 0) return 'fetching';
  return fleet.soakUntil === undefined ? 'rolling' : 'soaking';
}

export function digestOfFleet({ id, requestedBy, reason, ...wanted }: Fleet['request']): string {
  return digestOf(canonicalJson(wanted));
}

export function summaryOf(fleet: Fleet): FleetSummary {
  const { request, members, unreachable, wave, soakUntil, stop, startedAt, doneAt } = fleet;
  const { id, selector = '', requestedBy, reason } = request;
  const failed = membersIn(fleet, 'failed').map(({ cluster }) => cluster);
  const gaps = [
    failed.length > 0 && `${failed.join(', ')} failed, which the budget allows`,
    unreachable.length > 0 && `the selector may match ${unreachable.length} more, whose hosts did not answer`,
  ].filter(Boolean);
  return {
    id,
    selector,
    asked: 'files' in request ? undefined : fleetSummary.shape.asked.parse(request),
    files: 'files' in request ? request.files : undefined,
    phase: phaseOf(fleet),
    outcome: doneAt ? (stop?.outcome ?? (gaps.length > 0 ? 'partial' : 'succeeded')) : undefined,
    error: stop?.error ?? (gaps.join('; ') || undefined),
    wave,
    soakUntil: soakUntil === undefined ? undefined : timestamp(soakUntil),
    clusters: members.map((each) => fleetMember.parse(each)),
    unreachable,
    requestDigest: digestOfFleet(request),
    login: fleet.login,
    requestedBy,
    reason,
    decisions: fleet.decisions,
    startedAt,
    doneAt,
  };
}
