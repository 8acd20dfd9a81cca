import { type Slot, slot } from '../../shared/contract/fields.ts';
import { messageOf } from '../../shared/errors.ts';
import { type ClusterRecord, findRecord, recordedClusters, slotOf } from '../../shared/host/record.ts';
import { listIfPresent } from '../../shared/system/files.ts';
import { rotateIfLarge } from '../../shared/system/logs.ts';
import { isAlive, mayBeAlive } from '../../shared/system/procfs.ts';
import { type Charge, keepVigils } from '../../shared/system/vigils.ts';
import { discardStaging } from './backups/open.ts';
import { backUpOnSchedule, isBackupDue } from './backups/schedule.ts';
import { closeStore } from './backups/stopped.ts';
import { isSteady } from './backups/take.ts';
import type { Cluster } from './cluster.ts';
import type { Clusters } from './clusters.ts';
import type { Host } from './host.ts';
import { casualty } from './members/guard.ts';
import { type Member, Site } from './members/member.ts';
import { recorded } from './members/start.ts';
import { stopMember } from './members/stop.ts';
import { discardRehearsal, leftRehearsals } from './rehearsal/stage.ts';
import { settle } from './roll/settle.ts';
import { bringUp, coreMembers, isExtra, servingMembers, wholeStack } from './stack.ts';
import { storeOf } from './stores/index.ts';
import { closeStrayRoute, stopStrays, straysOf } from './strays.ts';
import { chargesOf } from './upkeep/life.ts';
import { revive } from './upkeep/revive.ts';
import { tendStore } from './upkeep/stores.ts';

const tickMs = 250;
const restMs = 2000;
const rotateEveryMs = 30_000;
const backOff = { firstMs: 500, longestMs: 30_000, forgetAfterMs: 60_000 };

const upkeepEveryMs = 10_000;
/** An extra gets its one-year certificates at its start, and no roll restarts it. */
const renewAfterMs = 300 * 24 * 3.6e6;

/** The members of the control plane to keep running. */
function supervised(site: Site): Member[] {
  const members = coreMembers(site.recipe);
  // Their leases would be taken from controllers that still run.
  if (site.record.adoption?.processes.some(isAlive))
    return members.filter(({ role }) => role !== 'controller');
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

/** Whether two control planes may be writing to the store: both slots, or a slot and the one that is being adopted. */
function overlaps({ members, adoption }: ClusterRecord): boolean {
  const hasServer = (name: Slot): boolean =>
    members.some((each) => each.slot === name && each.role === 'server');
  return slot.options.every(hasServer) || (adoption?.processes.some(isAlive) ?? false);
}

/** Whether the host should end the roll itself, rather than wait for a scheduler. */
function isAbandoned(cluster: Cluster): boolean {
  const { bounds } = cluster.host.config;
  const silentMs = performance.now() - cluster.heardAt;
  const site = new Site(cluster);
  if (cluster.record.restoring) return true;
  switch (cluster.record.roll?.stage) {
    case undefined:
    case 'claimed':
      return false;
    case 'placing':
    case 'placed':
      return silentMs > bounds.undoAlone;
    case 'committed':
      return silentMs > bounds.finishAlone || casualty(site, servingMembers(site.recipe)) !== undefined;
    default:
      return true;
  }
}

/** Keeps every cluster as its record says, with no need of NATS: boot, restarts, and work that a crash cut short. */
export function supervise(host: Host, clusters: Clusters, signal: AbortSignal): void {
  const { layout, log } = host;
  const attempts = new Map<string, { count: number; nextAt: number }>();
  const tendedAt = new Map<string, number>();
  /** The records at which the last look found nothing to do. A change makes a new record. */
  const restingSince = new WeakMap<ClusterRecord, number>();

  /** Does `work`, unless the same thing was tried too lately. For work with a schedule of its own, only failures count. */
  function attempt(
    cluster: string,
    what: string,
    work: () => Promise<unknown>,
    { onlyFailures = false } = {},
  ): void {
    const key = `${cluster} ${what}`;
    const last = attempts.get(key);
    if (last && performance.now() < last.nextAt) return;
    const count = last && performance.now() - last.nextAt < backOff.forgetAfterMs ? last.count + 1 : 0;
    attempts.set(key, { count, nextAt: Number.POSITIVE_INFINITY });
    const holdOff = (): void =>
      void attempts.set(key, {
        count,
        nextAt: performance.now() + Math.min(backOff.firstMs * 2 ** count, backOff.longestMs),
      });
    work().then(
      () => (onlyFailures ? attempts.delete(key) : holdOff()),
      (error) => {
        log.error({ cluster }, `could not ${what}: ${messageOf(error)}`);
        holdOff();
      },
    );
  }

  function isDue(upkeep: string, everyMs = upkeepEveryMs, first = 0): boolean {
    const due = performance.now() - (tendedAt.get(upkeep) ?? first) > everyMs;
    if (due) tendedAt.set(upkeep, performance.now());
    return due;
  }

  function tendExtras(site: Site): void {
    const { cluster, record } = site;
    const rolling = cluster.commands.busy || (record.roll && record.roll.stage !== 'claimed');
    if (!rolling && straysOf(cluster).length > 0) {
      attempt(record.name, 'stop what has left its stack', () =>
        cluster.commands.run(() => stopStrays(cluster)),
      );
    }
    if (!rolling && isDue(record.name))
      attempt(record.name, 'close a stray route', () => closeStrayRoute(cluster));
    for (const extra of wholeStack(site.recipe, record).filter(isExtra)) {
      const task = cluster.tending(extra.name);
      const running = recorded(site, extra);

      if (task.busy) continue;
      if (!running || !cluster.isServing(running)) {
        attempt(record.name, `start ${extra.name}`, () =>
          task.run((cancelled) => bringUp(site, [extra], cancelled)),
        );
      } else if (
        !rolling &&
        extra.role !== 'link' &&
        Date.now() - Date.parse(running.startedAt ?? '') > renewAfterMs
      ) {
        attempt(record.name, `renew ${extra.name}`, () => task.run(() => stopMember(cluster, running)));
      } else if (extra.upkeep && isDue(`${record.name} ${extra.name}`)) {
        task
          .run(async (cancelled) => extra.upkeep?.(site, cancelled))
          .catch((error) => log.warn({ cluster: record.name, member: extra.name }, messageOf(error)));
      }
    }
  }

  function tendOverlap(cluster: Cluster): void {
    const isWanted = (): boolean => !signal.aborted && overlaps(cluster.record);
    if (!isWanted()) return;
    for (const name of slot.options) {
      const site = new Site(cluster, name);
      const work = cluster.record.slots[name] && storeOf(site.spec).tendOverlap;
      if (work)
        attempt(cluster.name, `tend the store of slot ${name}`, () => work(site, isWanted), {
          onlyFailures: true,
        });
    }
  }

  /** Working out a stack costs far more than seeing that its processes live. */
  function isResting(cluster: Cluster): boolean {
    const { record } = cluster;
    const since = restingSince.get(record);
    return (
      since !== undefined &&
      performance.now() - since < restMs &&
      record.members.every(({ ready, instance }) => ready && mayBeAlive(instance))
    );
  }

  function tend(cluster: Cluster): void {
    const { name, record, commands, revival } = cluster;
    if (clusters.isChanging(name) || isResting(cluster)) return;
    if (record.state === 'stopped') {
      if (record.storeOpen) attempt(name, 'stop its store', () => commands.run(() => closeStore(cluster)));
    } else if (record.state === 'creating') {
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
              message:
                'the host heard no more from a scheduler, and undid the roll (limited by bounds.undoAlone)',
            }),
          ),
        );
      }
      if (record.restoring) return;
      if (
        slotOf(record).spec.store.dsnFile &&
        isSteady(record) &&
        isDue(`${name} owner`, host.config.bounds.ownerResync, Number.NEGATIVE_INFINITY)
      )
        attempt(name, 'check that it is still ours', () => clusters.yieldIfMoved(name), {
          onlyFailures: true,
        });
      if (isDue(`${name} store`))
        attempt(
          name,
          'tend its store',
          () => cluster.storeUpkeep.run((cancelled) => tendStore(cluster, cancelled)),
          {
            onlyFailures: true,
          },
        );
      const site = new Site(cluster);
      const members = supervised(site);
      const down = members.find((member) => !cluster.isServing(recorded(site, member)));
      if (!down && isBackupDue(cluster))
        attempt(name, 'back it up', () => backUpOnSchedule(cluster), { onlyFailures: true });
      if (revival.busy) return;
      if (down)
        attempt(name, `start ${down.name}`, () =>
          revival.run((cancelled) => revive(site, members, cancelled)),
        );
      else tendExtras(site);
      if (!down && record.trouble) cluster.update((draft) => Object.assign(draft, { trouble: undefined }));
      const isWhole = !down && record.members.length === wholeStack(site.recipe, record).length;
      if (isWhole && !record.roll) restingSince.set(record, performance.now());
    }
  }

  function tick(): void {
    for (const name of recordedClusters(layout)) {
      try {
        const cluster = clusters.get(name);
        tendOverlap(cluster);
        tend(cluster);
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
      for (const dir of slots) {
        for (const file of listIfPresent(dir)) if (file.endsWith('.log')) rotateIfLarge(`${dir}/${file}`);
      }
    });
  }

  // What a crash has left holds the cluster's secrets in plain.
  for (const name of leftRehearsals(host))
    attempt(name, 'discard a rehearsal', async () =>
      clusters.get(name).rehearsals.run(() => discardRehearsal(host, name)),
    );
  for (const name of listIfPresent(layout.staging('')))
    attempt(
      name,
      'discard an opened backup',
      async () => findRecord(layout, name)?.restoring ?? discardStaging(host, name),
    );
  const charges = (): Charge[] => clusters.loaded().flatMap(chargesOf);
  keepVigils(charges, (error) => log.error(`a check for life failed: ${messageOf(error)}`), signal);
  const timers = [setInterval(tick, tickMs), setInterval(rotateLogs, rotateEveryMs)];
  signal.addEventListener('abort', () => timers.forEach(clearInterval));
  tick();
}
