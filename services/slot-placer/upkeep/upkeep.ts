import { tendTunnel } from '../../../shared/control-plane/addons/tunnel/server.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { recorded } from '../../../shared/control-plane/members/start.ts';
import { wholeStack } from '../../../shared/control-plane/stack.ts';
import { followRecords } from '../../../shared/host/follow.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import { findRecord, mayServe, recordedClusters, slotOf } from '../../../shared/host/record.ts';
import { listIfPresent } from '../../../shared/system/files.ts';
import { rotateIfLarge } from '../../../shared/system/logs.ts';
import { onCut } from '../../../shared/system/tethers.ts';
import { type Charge, keepVigils } from '../../../shared/system/vigils.ts';
import { followHost, trailsHost } from '../addresses/follow.ts';
import { discardStaging } from '../backups/open.ts';
import { backUpOnSchedule, isBackupDue } from '../backups/schedule.ts';
import { closeStore } from '../backups/stopped.ts';
import { isSteady } from '../backups/take.ts';
import { tendKeys } from '../keys/upkeep.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import type { Clusters } from '../lifecycle/clusters.ts';
import { never } from '../lifecycle/task.ts';
import { discardRehearsal, leftRehearsals } from '../rehearsal/stage.ts';
import { takesBackups, tendReplica } from '../replicas/upkeep.ts';
import { isAbandoned } from '../roll/abort.ts';
import { finishRoll } from '../roll/finish.ts';
import { endStoreChange } from '../store-change/end.ts';
import { hasUnmarked, markLeftDatabases } from '../store-change/left.ts';
import { tendExtras } from './extras.ts';
import { chargesOf } from './life.ts';
import { paceWith } from './pace.ts';
import { lookMs, Rest } from './rest.ts';
import { revive, supervised } from './revive.ts';
import { tendStorageVersions } from './storage-versions.ts';
import { tendOverlap, tendStore } from './stores.ts';

const resyncMs = 60_000;
const rotateEveryMs = 30_000;

/** Keeps every cluster as its record says, with no need of NATS: boot, restarts, and work that a crash cut short. */
export function supervise(host: Host, clusters: Clusters, signal: AbortSignal): void {
  const { layout, log } = host;
  const rest = new Rest();
  const pace = paceWith(log, () => rest.disturb());
  const { attempt, isDue } = pace;

  function tend(cluster: Cluster, now: number): void {
    const { name, record, commands, revival } = cluster;
    if (clusters.isChanging(name) || rest.includes(record, now)) return;
    if (record.state === 'stopped') {
      if (record.storeOpen) attempt(name, 'stop its store', () => commands.run(() => closeStore(cluster)));
      else rest.begin(record, now);
    } else if (record.state === 'creating') {
      attempt(name, 'finish creating it', () =>
        clusters.create(slotOf(record).spec, { signal: never(), note: () => {} }),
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
      if (hasUnmarked(record) && !record.roll)
        attempt(name, 'mark its former database as left', () => markLeftDatabases(cluster));
      if (record.storeChange && !commands.busy)
        attempt(name, 'end its change of store', () => commands.run(() => endStoreChange(cluster)));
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
      if (record.shared.ports.tunnel && !commands.busy && isDue(`${name} tunnel`))
        attempt(name, 'tend its tunnel', () => tendTunnel(slot), { onlyFailures: true });
      const members = supervised(slot);
      const down = members.find((member) => !cluster.isServing(recorded(slot, member)));
      const serves = !down && mayServe(record);
      tendStorageVersions(cluster, serves, pace);
      if (serves && takesBackups(cluster) && isBackupDue(cluster))
        attempt(name, 'back it up', () => backUpOnSchedule(cluster), { onlyFailures: true });
      if (serves) tendKeys(cluster, pace);
      if (trailsHost(cluster) && !revival.busy && isSteady(record))
        attempt(name, "follow the host's address", () => revival.run(() => followHost(cluster)), {
          onlyFailures: true,
        });
      if (revival.busy) return;
      if (down)
        attempt(name, `start ${down.name}`, () =>
          revival.run((cancelled) => revive(slot, members, cancelled)),
        );
      else tendExtras(slot, pace);
      if (!down && record.trouble) cluster.update((draft) => Object.assign(draft, { trouble: undefined }));
      const isWhole =
        !down &&
        record.members.every(({ ready }) => ready) &&
        record.members.length === wholeStack(slot.config, record).length;
      if (isWhole && !record.roll && !record.storeChange) rest.begin(record, now);
    }
  }

  function tendAll(now: number): void {
    for (const name of recordedClusters(layout)) {
      try {
        const cluster = clusters.get(name);
        tendReplica(cluster, clusters, pace);
        tendOverlap(cluster, pace, signal);
        tend(cluster, now);
      } catch (error) {
        attempt(name, 'read its record', () => Promise.reject(error));
      }
    }
    reviewVigils();
  }

  let [timer, tickAt, isWoken] = [undefined as NodeJS.Timeout | undefined, 0, false];
  const loaded = (): ClusterRecord[] => clusters.loaded().map(({ record }) => record);

  function tick(): void {
    const now = performance.now();
    rest.look(loaded(), now);
    if (isWoken || !rest.includesAll(loaded(), now)) tendAll(now);
    isWoken = false;
    tickIn(rest.pauseMs(loaded(), now));
  }

  function tickIn(ms: number): void {
    clearTimeout(timer);
    tickAt = performance.now() + ms;
    if (!signal.aborted) timer = setTimeout(tick, ms);
  }

  function wake(): void {
    isWoken = true;
    if (tickAt > performance.now() + lookMs) tickIn(lookMs);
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
  const reviewVigils = keepVigils(charges, log, signal, host.runner.awaitExit);
  followRecords(layout, resyncMs, signal, wake);
  const stopListening = onCut(wake);
  const rotation = setInterval(rotateLogs, rotateEveryMs);
  signal.addEventListener('abort', () => {
    stopListening();
    clearInterval(rotation);
    clearTimeout(timer);
  });
  tick();
}
