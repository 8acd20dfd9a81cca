import { existsSync } from 'node:fs';
import type { BackupInfo, Recreated } from '../../../shared/contract/backup.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { dnsLabel } from '../../../shared/contract/fields.ts';
import type { Recreation } from '../../../shared/contract/host.ts';
import type { Lineup } from '../../../shared/contract/lineup.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { usurperOf } from '../../../shared/control-plane/stores/ownership.ts';
import {
  type ClusterRecord,
  otherReplicas,
  readRecord,
  recordedClusters,
  requireServing,
  slotOf,
} from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { Serial } from '../../../shared/system/serial.ts';
import { discardStaging } from '../backups/open.ts';
import { recordFromBackup } from '../backups/recreate.ts';
import { backUpStopped } from '../backups/stopped.ts';
import { isSteady, takeBackup } from '../backups/take.ts';
import { sequelOf } from '../keys/restore.ts';
import { recordReplica, startStore } from '../replicas/join.ts';
import { closeBeacons } from '../replicas/peers.ts';
import { Cluster } from './cluster.ts';
import { recordNewCluster } from './create.ts';
import { purgeLeftovers } from './leftovers.ts';
import { start, stop } from './start-stop.ts';
import { requireSameFile } from './vet.ts';

function outcomeOf({ record }: Cluster): Recreated {
  const { restored, backup, call = '', warnings = [] } = record.recreated ?? {};
  return {
    version: slotOf(record).spec.version,
    restored,
    backup,
    ...sequelOf(slotOf(record), call),
    ...(warnings.length > 0 && { warnings }),
  };
}

/** The clusters of this host. */
export class Clusters {
  readonly #host: Host;
  readonly #loaded = new Map<string, Cluster>();
  readonly #lifecycles = new Serial();

  constructor(host: Host) {
    this.#host = host;
  }

  get(name: string): Cluster {
    const cluster = this.#loaded.get(name) ?? new Cluster(this.#host, readRecord(this.#host.layout, name));
    this.#loaded.set(name, cluster);
    return cluster;
  }

  /** The clusters that have not moved to another host, including any with a damaged record. */
  names(): string[] {
    return recordedClusters(this.#host.layout).filter(
      (name) => dnsLabel.safeParse(name).success && !this.#loaded.get(name)?.record.movedTo,
    );
  }

  lineups(): Record<string, Lineup> {
    return Object.fromEntries(
      this.loaded().flatMap(({ name, record: { replica, movedTo } }) =>
        replica && !movedTo ? [[name, replica.lineup]] : [],
      ),
    );
  }

  loaded(): Cluster[] {
    return [...this.#loaded.values()];
  }

  isChanging(name: string): boolean {
    return this.#lifecycles.isBusy(name);
  }

  create(spec: ClusterSpec, context: CallContext, repair = false): Promise<void> {
    return this.exclusively(spec.name, async () => {
      closeBeacons(spec.name);
      requireSameFile(this.#host, spec);
      if (!this.#exists(spec.name))
        this.#loaded.set(spec.name, await recordNewCluster(this.#host, spec, context));
      const cluster = this.get(spec.name);
      if (cluster.record.movedTo) requireServing(cluster.record);
      // A replica cannot serve before the others have started.
      const isHasty = repair || otherReplicas(cluster.record).length > 0;
      if (isHasty && cluster.record.state === 'stopped') cluster.enter('running');
      if (cluster.record.state === 'running') return;
      await cluster.commands.runFor(context, (call) => start(cluster, call));
    });
  }

  /** Brings up a cluster that does not run here from a backup. */
  recreate(input: Recreation, context: CallContext): Promise<Recreated> {
    const name = input.cluster;
    return this.exclusively(name, async () => {
      const known = this.#exists(name) ? this.get(name) : undefined;
      // A crash of ours makes the scheduler ask again, perhaps after the supervisor has finished.
      if (known?.record.state === 'running' && known.record.recreated?.call === input.call)
        return outcomeOf(known);
      const resumed = known?.record.state === 'creating' && known.record.restoring;
      if (known && !resumed && known.record.state !== 'stopped')
        throw new BatonError(
          'Busy',
          `${name} is ${known.record.state} on this host: see \`baton status ${name}\``,
        );
      const cluster = resumed
        ? known
        : await recordFromBackup(this.#host, input, known, context).catch((error) => {
            discardStaging(this.#host, name);
            throw error;
          });
      this.#loaded.set(name, cluster);
      await cluster.commands.runFor(context, (call) => start(cluster, call));
      return outcomeOf(cluster);
    });
  }

  /** Makes this host a replica of a cluster, or brings its replica up to date. */
  join(name: string, parcel: string, context: CallContext): Promise<void> {
    return this.exclusively(name, async () => {
      const known = this.#exists(name) ? this.get(name) : undefined;
      const cluster = await recordReplica(this.#host, name, parcel, known, context);
      this.#loaded.set(name, cluster);
      await cluster.commands.runFor(context, (call) => startStore(cluster, call));
    });
  }

  /** Stops a cluster for good if another host has taken it over. */
  async yieldIfMoved(name: string): Promise<void> {
    const cluster = this.get(name);
    const { record } = cluster;
    const { spec } = slotOf(record);
    const movedTo = await usurperOf(storeOf(spec).ownership?.(spec), record).catch(() => undefined);
    if (movedTo) await this.standDown(name, movedTo, record);
  }

  /** Stops this host's copy of a cluster that now runs on another, and keeps its data. */
  standDown(name: string, movedTo: string, seen: ClusterRecord = this.get(name).record): Promise<void> {
    return this.exclusively(name, async () => {
      const cluster = this.get(name);
      // It may have been recovered here again meanwhile.
      if (cluster.record.owner !== seen.owner || cluster.record.recreatedAt !== seen.recreatedAt) return;
      if (cluster.record.replica?.since !== seen.replica?.since) return;
      this.#host.log.warn({ cluster: name }, `it runs on host ${movedTo}, and stops here`);
      void cluster.commands.cancel('the cluster has moved');
      await cluster.commands.run(() => stop(cluster, movedTo));
    });
  }

  backUp(name: string, context: CallContext): Promise<BackupInfo> {
    const take = (): Promise<BackupInfo> => takeBackup(this.get(name), 'manual', context);
    const isStopped = (): boolean => this.get(name).record.state === 'stopped';
    return isStopped()
      ? this.exclusively(name, () => (isStopped() ? backUpStopped(this.get(name), context) : take()))
      : take();
  }

  delete(name: string, purge: boolean, incarnation?: string): Promise<void> {
    return this.exclusively(name, async () => {
      if (purge && !this.#exists(name) && existsSync(this.#host.layout.cluster(name)))
        return purgeLeftovers(this.#host, name);
      const cluster = this.get(name);
      // A delete is stored, and may be sent again long afterwards. It must not reach the next cluster of that name.
      if (incarnation !== undefined && incarnation !== cluster.record.incarnation)
        throw new BatonError(
          'Busy',
          `${name} has been started anew since this delete was asked for, so it was left alone`,
        );
      const refuseIfRolling = (): void => {
        const { roll } = cluster.record;
        if (roll && !isSteady(cluster.record))
          throw new BatonError('Busy', `${name} is in roll ${roll.id}: delete it when that has ended`);
      };
      refuseIfRolling();
      void cluster.commands.cancel('the cluster is being deleted');
      await cluster.commands.run(async () => {
        refuseIfRolling();
        await stop(cluster);
        if (purge) await cluster.erase('all');
      });
    });
  }

  #exists(name: string): boolean {
    return existsSync(this.#host.layout.record(name));
  }

  /** Runs work that may create, stop or remove the cluster. Upkeep leaves the cluster alone meanwhile. */
  exclusively<T>(name: string, work: () => Promise<T>): Promise<T> {
    return this.#lifecycles.run(name, () =>
      work().finally(() => {
        if (!this.#exists(name)) this.#loaded.delete(name);
      }),
    );
  }
}
