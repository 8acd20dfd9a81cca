import { durationMs, formatDuration } from '../../../shared/contract/duration.ts';
import { duration, type SlotName } from '../../../shared/contract/fields.ts';
import { valueIn } from '../../../shared/contract/flags.ts';
import { type ClusterRecord, serverOf, slotOf } from '../../../shared/host/record.ts';
import { type Api, ApiError, isStatus } from '../../../shared/kube/api.ts';
import { paths, readLease } from '../../../shared/kube/objects.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { listWebhooks, onLeases } from '../webhooks.ts';
import { requireAbility, type Slots } from './ability.ts';

/** A controller that leads by a lease. Without a `user`, it stands for the controllers that the cluster's users run. */
interface Leader {
  lease: string;
  user?: string;
  timeoutMs: number;
}

const controllers = {
  'kube-controller-manager': 'controllerManager',
  'kube-scheduler': 'scheduler',
} as const;
const usualRenewDeadlineMs = 10_000;
const mostConflicts = 5;

/** The controllers of a slot, each of which must write its lease in a handover. */
export function leadersIn(record: ClusterRecord, slot: SlotName): Leader[] {
  const { stack = [], spec } = slotOf(record, slot);
  const present = [...stack, ...(serverOf(record, slot)?.innerLeases ?? [])];
  return Object.entries(controllers)
    .filter(([lease]) => present.includes(lease))
    .map(([lease, key]) => {
      const given = duration.safeParse(valueIn(spec.args?.[key], 'leader-elect-renew-deadline')).data;
      // A controller gives each request half of its deadline for renewing.
      const timeoutMs = Math.max(1000, (given ? durationMs(given) : usualRenewDeadlineMs) / 2);
      return { lease, user: `system:${lease}`, timeoutMs };
    });
}

/** A dry run of the leader's own write. It is authorized and admitted like a real one, and stores nothing. */
async function rehearseWrite(
  api: Api,
  { lease, user, timeoutMs }: Leader,
  signal: AbortSignal,
): Promise<void> {
  for (let tries = 1; ; tries++) {
    const present = await readLease(api, lease, signal);
    try {
      await api.json(`${paths.leases}${present ? `/${lease}` : ''}?dryRun=All`, {
        method: present ? 'PUT' : 'POST',
        body: { metadata: { name: lease }, ...present },
        headers: user ? { 'impersonate-user': user } : {},
        timeoutMs,
        signal,
      });
      return;
    } catch (error) {
      // The holder may renew its lease between the read and the write.
      if (isStatus(error, 409) && tries < mostConflicts) continue;
      // A webhook with side effects, which only old clusters have, refuses every dry run.
      if (error instanceof ApiError && error.message.includes('does not support dry run')) return;
      throw error;
    }
  }
}

/** Why one of the leaders could not write its lease in time, if one could not. */
export async function leaseProblem(
  api: Api,
  leaders: Leader[],
  signal: AbortSignal,
): Promise<string | undefined> {
  const problems = await Promise.all(
    leaders.map((leader) =>
      rehearseWrite(api, leader, signal).then(
        () => undefined,
        (error) =>
          `lease ${leader.lease} was not written within ${formatDuration(leader.timeoutMs)}: ${messageOf(error)}`,
      ),
    ),
  );
  return problems.find(Boolean);
}

/** Proves that the new slot's controllers will be able to lead. */
export function proveLeases(slots: Slots, own: Leader[]): Promise<string[]> {
  const { old, signal } = slots;
  const leaders = own.length > 0 ? own : [{ lease: 'baton-probe', timeoutMs: usualRenewDeadlineMs / 2 }];
  return requireAbility(slots, {
    what: 'let a controller write its lease in time',
    lack: (api) => leaseProblem(api, leaders, signal),
    // A handover needs these writes, so it does not help that the old slot fails them too.
    ...(own.length > 0 && { isExcused: async () => false }),
    // Long enough for a second try.
    patienceMs: 1.5 * Math.max(...leaders.map(({ timeoutMs }) => timeoutMs)),
    async remedy() {
      const names = onLeases((await listWebhooks(old, signal)) ?? []);
      return names.length > 0 ? `These webhooks are called for leases: ${names.join(', ')}` : '';
    },
  });
}
