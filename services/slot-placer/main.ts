import { type ServiceContext, serveHost } from '../../shared/service.ts';
import { Clusters } from './clusters.ts';
import { handlersFor } from './handlers.ts';
import { openHost } from './host.ts';
import { supervise } from './supervisor.ts';

export async function run(context: ServiceContext): Promise<void> {
  const host = openHost(context);
  const clusters = new Clusters(host);
  supervise(host, clusters, context.signal);
  if (context.config.metrics) (await import('./metrics.ts')).exposeMetrics(context);
  await serveHost(context, 'slot-placer', handlersFor(host, clusters));
}
