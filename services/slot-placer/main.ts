import { openHost } from '../../shared/control-plane/host.ts';
import { type ServiceContext, serveHost } from '../../shared/service/service.ts';
import { handlersFor } from './handlers.ts';
import { Clusters } from './lifecycle/clusters.ts';
import { supervise } from './upkeep/upkeep.ts';

export async function run(context: ServiceContext): Promise<void> {
  const host = openHost(context);
  const clusters = new Clusters(host);
  supervise(host, clusters, context.signal);
  if (context.config.metrics) (await import('./metrics.ts')).exposeMetrics(context);
  await serveHost(context, 'slot-placer', handlersFor(host, clusters));
}
