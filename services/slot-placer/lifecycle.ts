import { stackOf } from '../../shared/contract/cluster.ts';
import type { CallContext } from '../../shared/contract/verbs.ts';
import { BatonError } from '../../shared/errors.ts';
import { withBound } from '../../shared/host/bounds.ts';
import { advertisedOf, backendOf, hasKubernetesApi } from '../../shared/host/record.ts';
import { probeFront } from '../../shared/kube/access.ts';
import { using } from '../../shared/kube/api.ts';
import { readEndpoints } from '../../shared/kube/objects.ts';
import { lastingProblem, timestamp } from '../../shared/time.ts';
import { succeed, takeKeys } from './adoption.ts';
import { discardStaging } from './backups/open.ts';
import { rewrite } from './backups/rewrite.ts';
import type { Cluster } from './cluster.ts';
import { distributionOf } from './distributions/index.ts';
import { awaitFront } from './front.ts';
import { Site } from './members/member.ts';
import { stopStack } from './members/stop.ts';
import { ensureAuthority } from './pki.ts';
import { bringUp, wholeStack } from './stack.ts';
import { storeAuthority } from './stores/tls.ts';

/** The last of the server's gate: the front answers, the endpoint is the front's, and a pod could be created. */
async function awaitService(site: Site, signal: AbortSignal): Promise<void> {
  const { layout, config } = site.host;
  await awaitFront(site.cluster, backendOf(site.record), 'gate', signal);
  const problem = await using(site.api(), (api) => {
    const look = async (): Promise<string | undefined> => {
      await probeFront(layout, site.record, signal);
      if (!hasKubernetesApi(site.record)) return undefined;
      const endpoints = (await readEndpoints(api, signal)).join();
      if (endpoints !== advertisedOf(site.record))
        return `the kubernetes endpoint is "${endpoints}": is tenant-watcher running?`;
      const hasAccount =
        site.recipe.custom ||
        !stackOf(site.spec).includes('controllerManager') ||
        (await api.find('/api/v1/namespaces/default/serviceaccounts/default', { signal }));
      return hasAccount ? undefined : 'it has no default service account';
    };
    return lastingProblem(look, config.bounds.gate, signal);
  });
  if (problem)
    throw new BatonError('GateFailed', withBound(`${site.record.name} started, but ${problem}`, 'gate'));
}

/** Starts a cluster that is being created, or was deleted and kept. If that fails, nothing is left running. */
export async function start(cluster: Cluster, { signal, note }: CallContext): Promise<void> {
  if (cluster.record.state === 'running') return;
  const site = new Site(cluster);
  try {
    cluster.update((draft) =>
      Object.assign(draft, { state: 'creating', stoppedAt: undefined, storeOpen: undefined }),
    );
    const restored = cluster.record.restoring && (await rewrite(cluster));
    if (restored?.fault) throw new BatonError(restored.fault.failure.code, restored.fault.failure.message);
    // After a crash, a member that runs already has its files.
    if (!restored && !cluster.record.createdAt && cluster.record.members.length === 0) {
      if (site.record.adoption) takeKeys(site);
      await ensureAuthority(site.pki(storeAuthority), storeAuthority);
      await distributionOf(site.spec).initialise(site);
      await distributionOf(site.spec).furnish(site);
    }
    await succeed(site, { signal, note });
    const members = wholeStack(site.recipe, site.record);
    await bringUp(
      site,
      members.filter(({ role }) => role !== 'addon' && role !== 'link'),
      signal,
      note,
    );
    await awaitService(site, signal);
    await bringUp(site, members, signal, note);
    cluster.update((draft) =>
      Object.assign(draft, {
        state: 'running',
        createdAt: draft.createdAt ?? timestamp(),
        adoption: undefined,
        foundFiles: undefined,
        restoring: undefined,
        ...(restored && {
          recreatedAt: timestamp(),
          recreated: {
            call: restored.call,
            restored: restored.withData ? restored.source : undefined,
            backup: restored.saved,
          },
        }),
      }),
    );
  } catch (error) {
    if (cluster.record.adoption?.stage === 'switched') {
      // Its old server is gone, so it is kept serving, and the supervisor sees to the rest.
      cluster.update((draft) => Object.assign(draft, { state: 'running', createdAt: timestamp() }));
      throw error;
    }
    await stop(cluster);
    if (!cluster.record.createdAt) await cluster.erase('made');
    throw error;
  }
}

/** Stops a cluster, and keeps its data. With `movedTo`, it is not to start on this host again. */
export async function stop(cluster: Cluster, movedTo = cluster.record.movedTo): Promise<void> {
  cluster.update((draft) =>
    Object.assign(draft, { state: 'deleting', movedTo, roll: undefined, restoring: undefined }),
  );
  await cluster.stopTending('the cluster is being deleted');
  await stopStack(cluster, { closeFront: true });
  cluster.update((draft) =>
    Object.assign(draft, { state: 'stopped', stoppedAt: draft.stoppedAt ?? timestamp(), trouble: undefined }),
  );
  discardStaging(cluster.host, cluster.name);
}
