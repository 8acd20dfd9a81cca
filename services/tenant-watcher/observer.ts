import type { Baseline, HostVerbs, Permit } from '../../shared/contract/host.ts';
import type { Findings } from '../../shared/contract/report.ts';
import type { InputOf } from '../../shared/contract/verbs.ts';
import { slotApi } from '../../shared/host/access.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { advertisedOf, findRecord, readFenced } from '../../shared/host/record.ts';
import { using } from '../../shared/kube/api.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { becomes } from '../../shared/system/time.ts';
import { Observation, takeBaseline } from './observation.ts';
import { frontsInLineup, isForeign } from './replicas.ts';

const firstSightMs = 5000;

/** Holds each cluster's observation from before the commit until its roll's report. */
export class Observer {
  readonly #layout: Layout;
  readonly #running = new Map<string, { id: string; observation: Observation }>();

  constructor(layout: Layout) {
    this.#layout = layout;
  }

  /** Observes through the new slot's server, because connections to it outlive the handover. */
  async begin(permit: Permit, signal: AbortSignal): Promise<Baseline> {
    const record = readFenced(this.#layout, permit);
    if (!record.roll) throw new BatonError('RollEnded', `the host has ended roll ${permit.id}`);
    const { to, fronts } = record.roll;
    const advertised = [record.front, fronts?.to ?? record.front].map((front) => advertisedOf({ front }));
    const baseline = await using(slotApi(this.#layout, record, to), (api) =>
      takeBaseline(api, signal, (lease) => isForeign(lease, record)),
    );
    this.#keep(
      permit,
      new Observation(slotApi(this.#layout, record, to), baseline, advertised, false, frontsInLineup(record)),
    );
    return baseline;
  }

  async conclude(
    input: InputOf<HostVerbs['tenant-watcher']['conclude']>,
    signal: AbortSignal,
  ): Promise<Findings> {
    const record = readFenced(this.#layout, input);
    const known = this.#running.get(input.cluster);
    const observation =
      known?.id === input.id
        ? known.observation
        : this.#keep(
            input,
            new Observation(
              slotApi(this.#layout, record),
              input.baseline,
              [advertisedOf(record)],
              true,
              frontsInLineup(record),
            ),
          );
    await Promise.all([
      becomes(() => observation.listed, firstSightMs, signal),
      becomes(() => observation.complete, input.waitMs, signal),
    ]);
    // The observation is kept, since a scheduler that dies before it has saved the findings asks again.
    await observation.finish();
    return observation.findings(input.holdersStoppedAt);
  }

  /** Drops an observation whose roll has ended without a handover, or has been followed by another. */
  prune(cluster: string): void {
    const id = this.#running.get(cluster)?.id;
    if (id === undefined) return;
    const record = findRecord(this.#layout, cluster);
    const last = record?.recentRolls.at(-1);
    const wanted = record?.roll
      ? record.roll.id === id
      : last?.id === id && last.ending.outcome === 'succeeded';
    if (!wanted || record?.state !== 'running') this.#drop(cluster);
  }

  #keep({ cluster, id }: Permit, observation: Observation): Observation {
    this.#drop(cluster);
    this.#running.set(cluster, { id, observation });
    return observation;
  }

  #drop(cluster: string): void {
    this.#running.get(cluster)?.observation.stop();
    this.#running.delete(cluster);
  }
}
