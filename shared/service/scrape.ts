import { Counter, Gauge, Registry } from 'prom-client';
import { type ClusterRecord, findRecord, recordedClusters } from '../host/record.ts';
import { messageOf } from '../system/errors.ts';
import type { ServiceContext } from './service.ts';

/** Prometheus gives up after ten seconds by default. */
const boundMs = 5000;

/** What a service sees at one request for its metrics. Nothing is measured in between. */
export class Scrape {
  readonly registry = new Registry();
  readonly signal = AbortSignal.timeout(boundMs);
  readonly #context: ServiceContext;

  constructor(context: ServiceContext) {
    this.#context = context;
  }

  gauge<Label extends string>(name: string, help: string, ...labelNames: Label[]): Gauge<Label> {
    return new Gauge({ name, help, labelNames, registers: [this.registry] });
  }

  counter<Label extends string>(name: string, help: string, ...labelNames: Label[]): Counter<Label> {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  /** Looks at each running cluster of the host. One that cannot be read does not hide the others. */
  async eachCluster(look: (record: ClusterRecord) => unknown): Promise<void> {
    const { layout, log } = this.#context;
    const unreadable = this.gauge(
      'baton_cluster_unreadable',
      "1 if this service could not read the cluster's state.",
      'cluster',
    );
    const visit = async (cluster: string): Promise<void> => {
      try {
        const record = findRecord(layout, cluster);
        if (record?.state !== 'running') return;
        await look(record);
        unreadable.set({ cluster }, 0);
      } catch (error) {
        unreadable.set({ cluster }, 1);
        log.warn({ cluster }, `it has no metrics: ${messageOf(error)}`);
      }
    };
    await Promise.all(recordedClusters(layout).map(visit));
  }
}
