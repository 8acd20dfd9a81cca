import { digestOfHosts, readIndexCopy, writeIndexCopy } from '../../shared/host/index-copy.ts';
import { type ServiceContext, serveHost } from '../../shared/service/service.ts';
import { Authority } from './authority.ts';
import { startController } from './controller/controller.ts';
import { openForeign } from './foreign.ts';
import { statusOf } from './status.ts';
import { storedClustersOn } from './stored-clusters.ts';

export async function run(context: ServiceContext): Promise<void> {
  const { config, layout } = context;
  const authority = new Authority(context, await openForeign(config.installations));
  if (config.authority) await startController(authority, config.authority);
  if (context.config.metrics) (await import('./metrics.ts')).exposeMetrics(context);
  await serveHost(context, 'host-authority', {
    observe: ({ cluster }, { signal }) => statusOf(context, cluster, signal),
    survey: async ({ account }, { signal }) => ({
      ...(await authority.survey(account, signal)),
      storedClusters: storedClustersOn(layout),
    }),
    async readIndexCopy({ unless }) {
      const copy = readIndexCopy(layout, 'host-authority');
      return copy && digestOfHosts(copy.hosts) === unless ? { sameAt: copy.at } : { copy };
    },
    async writeIndexCopy(copy) {
      writeIndexCopy(layout, 'host-authority', copy);
      return {};
    },
  });
}
