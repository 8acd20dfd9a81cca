import type { RelayClient } from '../../shared/host/relay/client.ts';
import { slotsInUse } from '../../shared/host/slots.ts';
import { serveMetrics } from '../../shared/service/metrics.ts';
import type { ServiceContext } from '../../shared/service/service.ts';

export function exposeMetrics(context: ServiceContext, relay: RelayClient): void {
  serveMetrics(context, async (scrape) => {
    const routes = await relay.send('list', {}).catch(() => undefined);
    scrape.gauge('baton_relay_up', '1 if the relay answers.').set(routes ? 1 : 0);
    const open = scrape.gauge(
      'baton_front_connections',
      "What the front has open on a slot's server.",
      'cluster',
      'slot',
    );
    const refused = scrape.counter(
      'baton_front_refused_total',
      'Clients closed at once because the front was full.',
      'cluster',
    );

    await scrape.eachCluster(async (record) => {
      const cluster = record.name;
      const front = routes?.find(({ route }) => route === cluster);
      if (!front) return;
      refused.inc({ cluster }, front.refused);
      for (const { name, connections } of await slotsInUse(context.layout, record, front))
        open.set({ cluster, slot: name }, connections);
    });
  });
}
