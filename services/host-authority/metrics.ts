import { serveMetrics } from '../../shared/service/metrics.ts';
import type { ServiceContext } from '../../shared/service/service.ts';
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

    return scrape.eachCluster(async ({ name: cluster }) => {
      const {
        version = '',
        activeSlot: slot = '',
        conditions,
        certificates,
      } = await statusOf(context, cluster, scrape.signal);
      info.set({ cluster, version, slot }, 1);
      for (const { type, status } of conditions)
        conditionGauge.set({ cluster, condition: type }, Number(status === 'True'));
      for (const [kind, at] of Object.entries({
        leaf: certificates?.expireAt,
        authority: certificates?.authoritiesExpireAt,
      }))
        if (at) expiry.set({ cluster, kind }, Date.parse(at) / 1000);
    });
  });
}
