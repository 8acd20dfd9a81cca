import type { SlotName } from '../../contract/fields.ts';
import { using } from '../../kube/api.ts';
import type { Lease } from '../../kube/objects.ts';
import { messageOf } from '../../system/errors.ts';
import { isAlive } from '../../system/procfs.ts';
import { slotApi, unreadiness } from '../access.ts';
import { lostAddress } from '../addresses.ts';
import type { HostConfig } from '../config.ts';
import type { Layout } from '../layout.ts';
import {
  backendOf,
  type ClusterRecord,
  expectedMembers,
  findRecord,
  isDiverted,
  isReplicated,
  type MemberRecord,
  ownReplica,
  serverOf,
  slotOf,
} from '../record.ts';
import { type Installation, judge, leaseAge } from './conditions.ts';
import { lookAtDiverted } from './diverted.ts';
import { driftOf } from './drift.ts';
import { leaseNamesOf, readDueLeases } from './leases.ts';
import { askFront, suspension } from './liveness.ts';

interface Observer {
  layout: Layout;
  config: HostConfig;
}

const mostLooks = 3;

const carriesRequests = ({ role }: MemberRecord): boolean => role === 'server' || role === 'store';

/** The controllers' leases, or what is wrong with the server. */
function askServer(
  layout: Layout,
  record: ClusterRecord,
  slot: SlotName,
  signal: AbortSignal,
): Promise<{ found?: Lease[]; fault?: string }> {
  const slotConfig = slotOf(record, slot);
  const name = serverOf(record, slot)?.name;
  return using(slotApi(layout, record, slot), async (api) => {
    try {
      const complaint = await unreadiness(
        api,
        slotConfig,
        signal,
        slotConfig.custom ? [200, 401, 403] : [200],
      );
      if (complaint) return { fault: `${name} is not ready: ${complaint}` };
      return { found: await readDueLeases(api, record, signal) };
    } catch (error) {
      signal.throwIfAborted();
      return { fault: `${name} does not answer: ${messageOf(error)}` };
    }
  });
}

/** A lease that another replica holds is for that replica to renew, and has the time of that host's clock. */
function isHeldHere(record: ClusterRecord, { spec }: Lease): boolean {
  const holder = spec?.holderIdentity?.toLowerCase() ?? '';
  return !isReplicated(record) || holder.startsWith(`${ownReplica(record)?.hostname}_`);
}

/** By this much, another host's clock may be behind. */
const skewMs = 60_000;

/** When the leases were last renewed. Another host's counts only if no clock could explain its age, since then nobody leads. */
export function renewalsOf(record: ClusterRecord, leases: Lease[], staleMs: number): string[] {
  const isAbandoned = ({ spec }: Lease): boolean =>
    Date.now() - Date.parse(spec?.renewTime ?? '') > staleMs + skewMs;
  return leases
    .filter((lease) => isHeldHere(record, lease) || isAbandoned(lease))
    .flatMap(({ spec }) => spec?.renewTime ?? []);
}

async function look(
  { layout, config }: Observer,
  record: ClusterRecord,
  signal: AbortSignal,
): Promise<Installation> {
  if (isDiverted(record)) return lookAtDiverted(layout, record);
  const front = await askFront(layout, record.name);
  const started = (['a', 'b'] as const).filter((slot) => serverOf(record, slot));
  const activeSlot =
    started.find((slot) => backendOf(record, slot) === front.backend) ??
    started.find((slot) => slot === record.activeSlot);

  const stack = activeSlot ? expectedMembers(record, activeSlot) : [];
  // During a handover the controllers and the add-ons are stopped and started as planned, which is no drift.
  const handingOver = record.activeSlot === record.roll?.to || record.roll?.stage === 'undoing';
  // A member without a slot that is not in the stack is one that a roll is adding or removing.
  const members = record.members
    .filter(({ name, slot }) => (slot ? slot === activeSlot : stack.includes(name)))
    .filter((member) => !handingOver || carriesRequests(member));
  const missing = handingOver
    ? undefined
    : stack.find((name) => !members.some((member) => member.name === name));
  const drifts = await Promise.all(members.map(driftOf));
  const stopped = (among: MemberRecord[]): string[] =>
    among.flatMap(({ name, instance }) => suspension(name, instance) ?? []);

  const server = activeSlot && serverOf(record, activeSlot);
  // A server that waits for its store, or for the relay on the way there, is not the one to blame.
  const canAnswer =
    server?.ready &&
    isAlive(server.instance) &&
    !front.fault &&
    stopped(members.filter(carriesRequests)).length === 0;
  const { found, fault } = canAnswer && activeSlot ? await askServer(layout, record, activeSlot, signal) : {};
  const held = found?.filter((lease) => isHeldHere(record, lease));
  const renewals = found && renewalsOf(record, found, config.bounds.leaseStale);
  // A controller that is stopped shows in its lease, unless another replica has taken that.
  const drift =
    stopped(members.filter(({ lease }) => !lease || isReplicated(record)))[0] ??
    drifts.find(Boolean) ??
    (missing && `${missing} is not running`) ??
    fault;

  return {
    selectedSlot: record.state === 'running' ? record.activeSlot : undefined,
    activeSlot: record.state === 'running' ? activeSlot : undefined,
    frontBackend: front.fault ? undefined : front.backend,
    frontFault: front.fault,
    addressFault: lostAddress(record),
    storeFault: record.store?.problem,
    startFault: record.trouble?.failure.message,
    drift,
    leads: held && held.length > 0,
    unresponsive: [front.fault ?? [], stopped(members), fault ?? []].flat(),
    lease:
      renewals || leaseNamesOf(record).length === 0
        ? leaseAge(renewals?.sort()[0], Date.now(), config.bounds.leaseStale)
        : {},
  };
}

/** Compares a record with the front, the processes and the controller lease. It returns the record that it judged. */
export async function observeInstallation(
  observer: Observer,
  first: ClusterRecord,
  signal: AbortSignal,
): Promise<Installation & { record: ClusterRecord }> {
  for (let [record, looks] = [first, 1]; ; looks++) {
    const seen = { ...(await look(observer, record, signal)), record };
    if (judge(seen)[0]?.status === 'True' || looks === mostLooks) return seen;
    // A roll may have moved on during the look, and then the fault is only in an outdated record.
    const latest = findRecord(observer.layout, record.name);
    if (!latest || JSON.stringify(latest) === JSON.stringify(record)) return seen;
    record = latest;
  }
}
