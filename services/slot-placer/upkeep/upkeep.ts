import { type SlotName, slot } from '../../../shared/contract/fields.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { casualty } from '../../../shared/control-plane/members/guard.ts';
import type { Member } from '../../../shared/control-plane/members/member.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { recorded } from '../../../shared/control-plane/members/start.ts';
import { stopMember } from '../../../shared/control-plane/members/stop.ts';
import {
  bringUp,
  coreMembers,
  isExtra,
  servingMembers,
  wholeStack,
} from '../../../shared/control-plane/stack.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { type ClusterRecord, findRecord, recordedClusters, slotOf } from '../../../shared/host/record.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { listIfPresent } from '../../../shared/system/files.ts';
import { rotateIfLarge } from '../../../shared/system/logs.ts';
import { isAlive, mayBeAlive } from '../../../shared/system/procfs.ts';
import { type Charge, keepVigils } from '../../../shared/system/vigils.ts';
import { discardStaging } from '../backups/open.ts';
import { backUpOnSchedule, isBackupDue } from '../backups/schedule.ts';
import { closeStore } from '../backups/stopped.ts';
import { isSteady } from '../backups/take.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import type { Clusters } from '../lifecycle/clusters.ts';
import { discardRehearsal, leftRehearsals } from '../rehearsal/stage.ts';
import { finishRoll } from '../roll/finish.ts';
import { chargesOf } from './life.ts';
import { revive } from './revive.ts';
import { tendStore } from './stores.ts';
import { closeStrayRoute, stopStrays, straysOf } from './strays.ts';

const tickMs = 250;
const restMs = 2000;
const rotateEveryMs = 30_000;
const backOff = { firstMs: 500, longestMs: 30_000, forgetAfterMs: 60_000 };

const upkeepEveryMs = 10_000;
/** An extra gets its one-year certificates at its start, and no roll restarts it. */
const renewAfterMs = 300 * 24 * 3.6e6;

/** The members of the control plane to keep running. */
function supervised(slot: Slot<Cluster>): Member[] {
  const members = coreMembers(slot.config);
  // Their leases would be taken from controllers that still run.
  if (slot.record.adoption?.processes.some(isAlive))
    return members.filter(({ role }) => role !== 'controller');
  switch (slot.record.roll?.stage) {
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
  const hasServer = (name: SlotName): boolean =>
    members.some((each) => each.slot === name && each.role === 'server');
  return slot.options.every(hasServer) || (adoption?.processes.some(isAlive) ?? false);
}

/** Whether the host should end the roll itself, rather than wait for a scheduler. */
function isAbandoned(cluster: Cluster): boolean {
  const { bounds } = cluster.host.config;
  const silentMs = performance.now() - cluster.heardAt;
  const slot = new Slot(cluster);
  if (cluster.record.restoring) return true;
  switch (cluster.record.roll?.stage) {
    case undefined:
    case 'claimed':
      return false;
    case 'placing':
    case 'placed':
      return silentMs > bounds.undoAlone;
    case 'committed':
      return silentMs > bounds.finishAlone || casualty(slot, servingMembers(slot.config)) !== undefined;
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
    const postpone = (): void =>
      void attempts.set(key, {
        count,
        nextAt: performance.now() + Math.min(backOff.firstMs * 2 ** count, backOff.longestMs),
      });
    work().then(
      () => (onlyFailures ? attempts.delete(key) : postpone()),
      (error) => {
        log.error({ cluster }, `could not ${what}: ${messageOf(error)}`);
        postpone();
      },
    );
  }

  function isDue(upkeep: string, everyMs = upkeepEveryMs, first = 0): boolean {
    const due = performance.now() - (tendedAt.get(upkeep) ?? first) > everyMs;
    if (due) tendedAt.set(upkeep, performance.now());
    return due;
  }

  function tendExtras(slot: Slot<Cluster>): void {
    const { cluster, record } = slot;
    const rolling = cluster.commands.busy || (record.roll && record.roll.stage !== 'claimed');
    if (!rolling && straysOf(cluster).length > 0) {
      attempt(record.name, 'stop what has left its stack', () =>
        cluster.commands.run(() => stopStrays(cluster)),
      );
    }
    if (!rolling && isDue(record.name))
      attempt(record.name, 'close a stray route', () => closeStrayRoute(cluster));
    for (const extra of wholeStack(slot.config, record).filter(isExtra)) {
      const task = cluster.tending(extra.name);
      const running = recorded(slot, extra);

      if (task.busy) continue;
      if (!running || !cluster.isServing(running)) {
        attempt(record.name, `start ${extra.name}`, () =>
          task.run((cancelled) => bringUp(slot, [extra], cancelled)),
        );
      } else if (
        !rolling &&
        extra.role !== 'link' &&
        Date.now() - Date.parse(running.startedAt ?? '') > renewAfterMs
      ) {
        attempt(record.name, `renew ${extra.name}`, () => task.run(() => stopMember(cluster, running)));
      } else if (extra.upkeep && isDue(`${record.name} ${extra.name}`)) {
        task
          .run(async (cancelled) => extra.upkeep?.(slot, cancelled))
          .catch((error) => log.warn({ cluster: record.name, member: extra.name }, messageOf(error)));
      }
    }
  }

  function tendOverlap(cluster: Cluster): void {
    const isWanted = (): boolean => !signal.aborted && overlaps(cluster.record);
    if (!isWanted()) return;
    for (const name of slot.options) {
      const slot = new Slot(cluster, name);
      const work = cluster.record.slots[name] && storeOf(slot.spec).tendOverlap;
      if (work)
        attempt(cluster.name, `tend the store of slot ${name}`, () => work(slot, isWanted), {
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
            finishRoll(cluster, {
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
      const slot = new Slot(cluster);
      const members = supervised(slot);
      const down = members.find((member) => !cluster.isServing(recorded(slot, member)));
      if (!down && isBackupDue(cluster))
        attempt(name, 'back it up', () => backUpOnSchedule(cluster), { onlyFailures: true });
      if (revival.busy) return;
      if (down)
        attempt(name, `start ${down.name}`, () =>
          revival.run((cancelled) => revive(slot, members, cancelled)),
        );
      else tendExtras(slot);
      if (!down && record.trouble) cluster.update((draft) => Object.assign(draft, { trouble: undefined }));
      const isWhole = !down && record.members.length === wholeStack(slot.config, record).length;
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
  keepVigils(charges, log, signal, host.runner.awaitExit);
  const timers = [setInterval(tick, tickMs), setInterval(rotateLogs, rotateEveryMs)];
  signal.addEventListener('abort', () => timers.forEach(clearInterval));
  tick();
}
