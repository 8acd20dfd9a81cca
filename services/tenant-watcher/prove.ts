import { formatDuration } from '../../shared/contract/duration.ts';
import type { Permit } from '../../shared/contract/host.ts';
import type { Findings } from '../../shared/contract/report.ts';
import type { CallContext } from '../../shared/contract/verbs.ts';
import { slotApi } from '../../shared/host/access.ts';
import { withBound } from '../../shared/host/bounds.ts';
import { readFenced, serverOf } from '../../shared/host/record.ts';
import { type Api, using } from '../../shared/kube/api.ts';
import type { ServiceContext } from '../../shared/service/service.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { isAlive } from '../../shared/system/procfs.ts';
import { redact } from '../../shared/system/redact.ts';
import { bounded } from '../../shared/system/time.ts';
import { takeKubeProxyBack } from './addons/kube-proxy-first.ts';
import { proveForUsers } from './proof/users.ts';
import { proveSharedStore } from './shared-store.ts';

/** The gates that need the API. They fail at once if the new slot's server exits. */
export async function prove(
  { layout, host, config }: Pick<ServiceContext, 'layout' | 'host' | 'config'>,
  permit: Permit & { canary?: boolean },
  { signal: deadline, note }: CallContext,
): Promise<Findings> {
  const record = readFenced(layout, permit);
  const { roll } = record;
  const server = roll && serverOf(record, roll.to);
  if (!server) throw new BatonError('RollEnded', `the host has ended roll ${permit.id}`);

  const pointless = new AbortController();
  const signal = AbortSignal.any([deadline, pointless.signal]);
  const timer = setInterval(() => isAlive(server.instance) || pointless.abort(), 100);
  try {
    const found = await using(slotApi(layout, record, roll.from), (old) =>
      using(slotApi(layout, record, roll.to), (fresh) =>
        Promise.all([
          proveSharedStore(old, fresh, signal),
          takeKubeProxyBack({ layout, host, record, api: old, signal }, config.bounds.gate / 2),
          proveForUsers({ old, fresh, signal, note }, record, {
            ...roll,
            canary: permit.canary,
          }),
        ]),
      ),
    );
    const warnings = found.flat().flatMap((warning) => (warning ? redact(warning) : []));
    return warnings.length > 0 ? { warnings: warnings.slice(0, 20) } : {};
  } catch (error) {
    if (isAlive(server.instance)) throw error;
    throw new BatonError(
      'MemberExited',
      `${server.name} in slot ${roll.to} exited while it was being proven`,
    );
  } finally {
    clearInterval(timer);
    // When one part has failed, the others are still waiting.
    pointless.abort();
  }
}

/** Two kines that expire the same Events can starve each other's watches. The slot that serves must not suffer for a pause. */
export async function checkWatches(api: Api, boundMs: number): Promise<void> {
  await bounded('the watch', boundMs, (signal) => proveSharedStore(api, api, signal)).catch(() => {
    throw new BatonError(
      'GateFailed',
      withBound(
        `the old slot's watches fell more than ${formatDuration(boundMs)} behind while both slots ran`,
        'watchLag',
      ),
    );
  });
}
