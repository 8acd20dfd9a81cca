import { probeFront } from '../../shared/host/access.ts';
import { ownReplica } from '../../shared/host/record.ts';
import { serveMetrics } from '../../shared/service/metrics.ts';
import type { ServiceContext } from '../../shared/service/service.ts';

export function exposeMetrics(context: ServiceContext): void {
  serveMetrics(context, (scrape) => {
    const success = scrape.gauge(
      'baton_probe_success',
      '1 if the server answered a request through the front.',
      'cluster',
    );
    const duration = scrape.gauge(
      'baton_probe_duration_seconds',
      'How long that request took, with its connection.',
      'cluster',
    );

    return scrape.eachCluster(async (record) => {
      // No client has been given its address yet.
      if (ownReplica(record)?.state === 'joining') return;
      const labels = { cluster: record.name };
      const stop = duration.startTimer(labels);
      success.set(
        labels,
        await probeFront(context.layout, record, scrape.signal).then(
          () => 1,
          () => 0,
        ),
      );
      stop();
    });
  });
}
