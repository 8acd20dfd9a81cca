import { stackOf } from '../../../shared/contract/cluster.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { distributionOf } from '../../../shared/control-plane/distributions/index.ts';
import { awaitFront } from '../../../shared/control-plane/front.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { stopStack } from '../../../shared/control-plane/members/stop.ts';
import { ensureCa } from '../../../shared/control-plane/pki/certificates.ts';
import { bringUp, wholeStack } from '../../../shared/control-plane/stack.ts';
import { storeCa } from '../../../shared/control-plane/stores/tls.ts';
import { probeFront } from '../../../shared/host/access.ts';
import { oldServerKeepsEndpoint } from '../../../shared/host/adoption.ts';
import { withBound } from '../../../shared/host/bounds.ts';
import { advertisedOf, backendOf, hasKubernetesApi } from '../../../shared/host/record.ts';
import { using } from '../../../shared/kube/api.ts';
import { readEndpoints } from '../../../shared/kube/objects.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { lastingProblem, timestamp } from '../../../shared/system/time.ts';
import { followHost } from '../addresses/follow.ts';
import { discardStaging } from '../backups/open.ts';
import { rewrite } from '../backups/rewrite.ts';
import { trySettling } from '../keys/settle.ts';
import { noteFreshStorage } from '../upkeep/storage-versions.ts';
import { succeed, takeKeys } from './adoption.ts';
import type { Cluster } from './cluster.ts';

/** The last of the server's gate: the front answers, the endpoint is the front's, and a pod could be created. */
async function awaitService(slot: Slot, signal: AbortSignal): Promise<void> {
  const { layout, config } = slot.host;
  await awaitFront(slot.cluster, backendOf(slot.record), 'gate', signal);
  const problem = await using(slot.api(), (api) => {
    const look = async (): Promise<string | undefined> => {
      await probeFront(layout, slot.record, signal);
      if (!hasKubernetesApi(slot.record)) return undefined;
      const endpoints = await readEndpoints(api, signal);
      if (
        endpoints.join() !== advertisedOf(slot.record) &&
        !(await oldServerKeepsEndpoint(layout, slot.record, endpoints))
      )
        return `the kubernetes endpoint is "${endpoints}": is tenant-watcher running?`;
      const hasAccount =
        slot.config.custom ||
        !stackOf(slot.spec).includes('controllerManager') ||
        (await api.find('/api/v1/namespaces/default/serviceaccounts/default', { signal }));
      return hasAccount ? undefined : 'it has no default service account';
    };
    return lastingProblem(look, config.bounds.gate, signal);
  });
  if (problem)
    throw new BatonError('GateFailed', withBound(`${slot.record.name} started, but ${problem}`, 'gate'));
}

/** Starts a cluster that is being created, or was deleted and kept. If that fails, nothing is left running. */
export async function start(cluster: Cluster, { signal, note }: CallContext): Promise<void> {
  if (cluster.record.state === 'running') return;
  const slot = new Slot(cluster);
  try {
    cluster.enter('creating');
    const restored = cluster.record.restoring && (await rewrite(cluster));
    if (restored?.fault) throw new BatonError(restored.fault.failure.code, restored.fault.failure.message);
    // After a crash, a member that runs already has its files.
    if (!restored && !cluster.record.createdAt && cluster.record.members.length === 0) {
      if (slot.record.adoption) takeKeys(slot);
      await ensureCa(slot.pki(storeCa), storeCa, 'lasting');
      await distributionOf(slot.spec).initialise(slot);
      await distributionOf(slot.spec).furnish(slot);
    }
    await followHost(cluster);
    await succeed(slot, { signal, note });
    const members = wholeStack(slot.config, slot.record);
    await bringUp(
      slot,
      members.filter(({ role }) => role !== 'addon' && role !== 'link'),
      signal,
      note,
    );
    await awaitService(slot, signal);
    if (restored) await trySettling(slot);
    await bringUp(slot, members, signal, note);
    if (!restored && !slot.record.createdAt && !slot.record.adoption) await noteFreshStorage(cluster, signal);
    cluster.enter('running', (draft) =>
      Object.assign(draft, {
        createdAt: draft.createdAt ?? timestamp(),
        adoption: undefined,
        restoring: undefined,
        ...(restored && {
          recreatedAt: timestamp(),
          recreated: {
            call: restored.call,
            restored: restored.withData ? restored.source : undefined,
            backup: restored.saved,
            warnings: restored.warnings,
          },
        }),
      }),
    );
  } catch (error) {
    if (cluster.record.adoption?.stage === 'switched') {
      // The adopted server is gone, so the new one must serve on. Upkeep starts the remaining members.
      cluster.enter('running', (draft) => Object.assign(draft, { createdAt: timestamp() }));
      throw error;
    }
    await stop(cluster);
    if (!cluster.record.createdAt) await cluster.erase('made');
    throw error;
  }
}

/** Stops a cluster, and keeps its data. With `movedTo`, it is not to start on this host again. */
export async function stop(cluster: Cluster, movedTo = cluster.record.movedTo): Promise<void> {
  cluster.enter('deleting', (draft) => Object.assign(draft, { movedTo }));
  await cluster.stopTending('the cluster is being deleted');
  await stopStack(cluster, { closeFront: true });
  cluster.enter('stopped', (draft) => Object.assign(draft, { stoppedAt: draft.stoppedAt ?? timestamp() }));
  discardStaging(cluster.host, cluster.name);
}
