import { isDiverted } from '../../shared/host/record.ts';
import { serveMetrics } from '../../shared/service/metrics.ts';
import type { ServiceContext } from '../../shared/service/service.ts';
import { replicaGauges } from './replica-metrics.ts';
import { statusOf } from './status.ts';

export function exposeMetrics(context: ServiceContext): void {
  serveMetrics(context, (scrape) => {
    const info = scrape.gauge(
      'baton_cluster_info',
      'The version and the slot that serve.',
      'cluster',
      'version',
      'slot',
    );
    const conditionGauge = scrape.gauge(
      'baton_cluster_condition',
      '1 if the condition is True; 0 if False or Unknown.',
      'cluster',
      'condition',
    );
    const expiry = scrape.gauge(
      'baton_certificate_expiry_timestamp_seconds',
      'When the first of that kind expires.',
      'cluster',
      'kind',
    );

    const showReplicas = replicaGauges(scrape);

    return scrape.eachCluster(async (record) => {
      const cluster = record.name;
      const {
        version = '',
        activeSlot: slot = '',
        conditions,
        certificates,
        replicas,
      } = await statusOf(context, cluster, scrape.signal);
      for (const { type, status } of conditions)
        conditionGauge.set({ cluster, condition: type }, Number(status === 'True'));
      if (replicas) showReplicas(cluster, context.host, replicas);
      // Its version and its certificates are those of a server that it does not run.
      if (isDiverted(record)) return;
      info.set({ cluster, version, slot }, 1);
      for (const [kind, at] of Object.entries({
        leaf: certificates?.expireAt,
        authority: certificates?.authoritiesExpireAt,
      }))
        if (at) expiry.set({ cluster, kind }, Date.parse(at) / 1000);
    });
  });
}
