import { type ServiceContext, serveHost } from '../../shared/service.ts';
import { statusOf } from './status.ts';

export async function run(context: ServiceContext): Promise<void> {
  await serveHost(context, 'host-authority', {
    observe: ({ cluster }, { signal }) => statusOf(context, cluster, signal),
  });
}
