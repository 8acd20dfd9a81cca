import { messageOf } from '../../shared/errors.ts';
import { recordedClusters, slotOf } from '../../shared/host/record.ts';
import { listIfPresent } from '../../shared/system/files.ts';
import { rotateIfLarge } from '../../shared/system/logs.ts';
import type { Cluster } from './cluster.ts';
import type { Clusters } from './clusters.ts';
import type { Host } from './host.ts';
import { casualty } from './members/guard.ts';
import { type Member, Site } from './members/member.ts';
import { recorded } from './members/start.ts';
import { settle } from './roll/settle.ts';
import { bringUp, membersOf, servingMembers } from './stack.ts';

const tickMs = 250;
const rotateEveryMs = 30_000;
const backOff = { firstMs: 500, longestMs: 30_000, forgetAfterMs: 60_000 };

/** The members of the active slot to keep running. */
function supervised(site: Site): Member[] {
  const members = membersOf(site.spec);
  switch (site.record.roll?.stage) {
    // Until the old server is signalled, a death in the new slot undoes the roll instead.
    case 'committed':
    case 'retiring':
      return members.filter(({ shared }) => shared);
    // The controllers come back when the front has.
    case 'undoing':
      return members.filter(({ role }) => role !== 'controller');
    default:
      return members;
  }
}

/** Whether the host should end the roll itself, rather than wait for a scheduler. */
function isAbandoned(cluster: Cluster): boolean {
  const { bounds } = cluster.host.config;
  const silentMs = performance.now() - cluster.heardAt;
  const site = new Site(cluster);
  switch (cluster.record.roll?.stage) {
    case undefined:
    case 'claimed':
      return false;
    case 'placing':
    case 'placed':
      return silentMs > bounds.undoAlone;
    case 'committed':
      return silentMs > bounds.finishAlone || casualty(site, servingMembers(site.spec)) !== undefined;
    default:
      return true;
  }
}

/** Keeps every cluster as its record says, with no need of NATS: boot, restarts, and work that a crash cut short. */
export function supervise(host: Host, clusters: Clusters, signal: AbortSignal): void {
  const { layout, log } = host;
  const attempts = new Map<string, { count: number; nextAt: number }>();

  /** Does `work`, unless the same thing was tried too lately. */
  function attempt(cluster: string, what: string, work: () => Promise<unknown>): void {
    const key = `${cluster} ${what}`;
    const last = attempts.get(key);
    if (last && performance.now() < last.nextAt) return;
    const count = last && performance.now() - last.nextAt < backOff.forgetAfterMs ? last.count + 1 : 0;
    attempts.set(key, { count, nextAt: Number.POSITIVE_INFINITY });
    work()
      .catch((error) => log.error({ cluster }, `could not ${what}: ${messageOf(error)}`))
      .finally(() =>
        attempts.set(key, {
          count,
          nextAt: performance.now() + Math.min(backOff.firstMs * 2 ** count, backOff.longestMs),
        }),
      );
  }

  function tend(cluster: Cluster): void {
    const { name, record, commands, revival } = cluster;
    if (clusters.isChanging(name) || record.state === 'stopped') return;
    if (record.state === 'creating') {
      attempt(name, 'finish creating it', () =>
        clusters.create(slotOf(record).spec, { signal: new AbortController().signal, note: () => {} }),
      );
    } else if (record.state === 'deleting') {
      attempt(name, 'finish deleting it', () => clusters.delete(name, false));
    } else {
      if (!commands.busy && isAbandoned(cluster)) {
        attempt(name, 'end its roll', () =>
          commands.run(() =>
            settle(cluster, {
              code: 'Timeout',
              message: 'the host heard no more from a scheduler, and undid the roll',
            }),
          ),
        );
      }
      const site = new Site(cluster);
      const members = supervised(site);
      const down = members.find((member) => !cluster.isServing(recorded(site, member)));
      if (down && !revival.busy)
        attempt(name, `start ${down.name}`, () =>
          revival.run((cancelled) => bringUp(site, members, cancelled)),
        );
    }
  }

  function tick(): void {
    for (const name of recordedClusters(layout)) {
      try {
        tend(clusters.get(name));
      } catch (error) {
        attempt(name, 'read its record', () => Promise.reject(error));
      }
    }
  }

  function rotateLogs(): void {
    const slots = recordedClusters(layout).flatMap((name) =>
      (['a', 'b', undefined] as const).map((slot) => layout.slot(name, slot, 'logs')),
    );
    attempt('*', 'rotate the logs', async () => {
      for (const dir of [layout.path('logs'), ...slots]) {
        for (const file of listIfPresent(dir)) if (file.endsWith('.log')) rotateIfLarge(`${dir}/${file}`);
      }
    });
  }

  const timers = [setInterval(tick, tickMs), setInterval(rotateLogs, rotateEveryMs)];
  signal.addEventListener('abort', () => timers.forEach(clearInterval));
  tick();
}
