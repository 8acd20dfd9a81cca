import { setMaxListeners } from 'node:events';
import { slotApi } from '../../../shared/host/access.ts';
import { leaseAge } from '../../../shared/host/observe/conditions.ts';
import { findRecord, hasKubernetesApi, recordedClusters, serverOf } from '../../../shared/host/record.ts';
import { Api, using, withQuery } from '../../../shared/kube/api.ts';
import { mirror } from '../../../shared/kube/mirror.ts';
import { type Lease, paths } from '../../../shared/kube/objects.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { listIfPresent } from '../../../shared/system/files.ts';
import { watchPath } from '../../../shared/system/watch-path.ts';
import type { Authority } from '../authority.ts';

/** Changes are gathered for this long, because a roll writes its record many times a second. */
const gatherMs = 100;
const retryMs = 5000;

/** Where a change of the host would show. */
interface Leads {
  files: string[];
  /** By a key that changes when the watch must be made anew. */
  leases: Map<string, { open: () => Api; path: string }>;
}

function leadsOf({ context: { layout, log }, foreign }: Authority): Leads {
  const installs = listIfPresent(layout.path('installs')).map((account) => layout.install(account));
  const files = [
    layout.records,
    layout.relayRoutes,
    layout.path('run'),
    layout.path('installs'),
    ...installs,
  ];
  const leases: Leads['leases'] = new Map();
  for (const { name, watch, slots, endpoint, leases: collection, leaseName } of foreign) {
    files.push(...watch, ...Object.values(slots).flatMap(({ command }) => command.slice(0, 1)));
    const path = withQuery(collection, { fieldSelector: `metadata.name=${leaseName}` });
    if (endpoint) leases.set(name, { open: () => new Api(endpoint), path });
  }
  for (const name of recordedClusters(layout)) {
    try {
      const record = findRecord(layout, name);
      const server = record && serverOf(record);
      files.push(...(record?.members.map(({ program }) => program) ?? []));
      if (server?.ready && record && hasKubernetesApi(record))
        leases.set(`${name} ${server.instance.pid}`, {
          open: () => slotApi(layout, record),
          path: paths.leases,
        });
    } catch (error) {
      log.warn({ cluster: name }, messageOf(error));
    }
  }
  return { files, leases };
}

/**
 * A renewal of a fresh lease is no news: its object's timer looks again when it would be stale.
 * News is a lease that comes, goes, recovers or changes hands, and a server that goes or comes back.
 */
function followLeases(
  api: Api,
  path: string,
  staleAfterMs: number,
  signal: AbortSignal,
  changed: () => void,
): Promise<void> {
  const known = new Map<string | undefined, Lease['spec']>();
  let inSight: boolean | undefined;
  const see = (now: boolean): void => {
    if (inSight !== now) changed();
    inSight = now;
  };
  return mirror<Lease>(api, path, signal, {
    changed(all, leases) {
      see(true);
      if (all.size < known.size) known.clear();
      for (const { metadata, spec } of leases) {
        const { renewTime, holderIdentity } = known.get(metadata?.name) ?? {};
        const wasFresh = leaseAge(renewTime, Date.now(), staleAfterMs).staleInMs !== undefined;
        if (!wasFresh || holderIdentity !== spec?.holderIdentity) changed();
        known.set(metadata?.name, spec);
      }
    },
    lost: () => see(false),
  });
}

/** Calls `onChange` whenever something that an observation rests on may have changed. */
export function followHost(authority: Authority, onChange: () => void): void {
  const { config, log, signal } = authority.context;
  const followed = new Map<string, AbortController>();
  let watching = new AbortController();
  let gathering = false;

  function changed(): void {
    if (gathering) return;
    gathering = true;
    setTimeout(() => {
      gathering = false;
      if (signal.aborted) return;
      // The watches are set up first, so that no change falls between an observation and its watch.
      follow();
      onChange();
    }, gatherMs);
  }

  function follow(): void {
    watching.abort();
    watching = new AbortController();
    setMaxListeners(0, watching.signal);
    try {
      const { files, leases } = leadsOf(authority);
      for (const file of new Set(files)) watchPath(file, watching.signal, changed);
      for (const [key, stop] of followed) if (!leases.has(key) && followed.delete(key)) stop.abort();
      for (const [key, { open, path }] of leases) {
        if (followed.has(key)) continue;
        const stop = new AbortController();
        void using(open(), (api) => followLeases(api, path, config.bounds.leaseStale, stop.signal, changed));
        followed.set(key, stop);
      }
    } catch (error) {
      log.error({ err: error }, 'the host cannot be watched');
      setTimeout(changed, retryMs);
    }
  }

  signal.addEventListener('abort', () => {
    for (const stop of [watching, ...followed.values()]) stop.abort();
  });
  follow();
}
