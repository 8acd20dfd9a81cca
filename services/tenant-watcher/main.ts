import type { Permit } from '../../shared/contract/host.ts';
import { probeFront, slotApi } from '../../shared/host/access.ts';
import { followRecords } from '../../shared/host/follow.ts';
import { marked, marks } from '../../shared/host/processes.ts';
import {
  type ClusterRecord,
  hasKubernetesApi,
  readFenced,
  readRecord,
  requireServing,
  slotOf,
} from '../../shared/host/record.ts';
import { type Api, using } from '../../shared/kube/api.ts';
import { type ServiceContext, serveHost } from '../../shared/service/service.ts';
import { BatonError, messageOf } from '../../shared/system/errors.ts';
import { timestamp } from '../../shared/system/time.ts';
import { AddonKeeper } from './addons/keeper.ts';
import { EndpointKeeper } from './endpoint.ts';
import { awaitIdle } from './idle.ts';
import { inspect } from './inspect.ts';
import { nodeVersions } from './nodes/versions.ts';
import { Observer } from './observer.ts';
import { checkWatches, prove } from './prove.ts';
import { takeVitals } from './vitals.ts';

const lookMs = 2000;

export async function run(context: ServiceContext): Promise<void> {
  const { layout, config, log } = context;
  const complain = (cluster: string, error: unknown): void =>
    log.warn({ cluster }, `the endpoint could not be checked: ${messageOf(error)}`);
  const endpoints = new EndpointKeeper(layout, config.bounds.endpointResync, complain);
  const observer = new Observer(layout);

  const addons = new AddonKeeper(context);
  followRecords(layout, lookMs, context.signal, (cluster, changed) => {
    addons.follow(cluster, changed);
    if (!changed && endpoints.hasLooked(cluster)) return;
    const look = async (): Promise<void> => {
      observer.prune(cluster);
      await endpoints.keep(cluster);
    };
    look().catch((error) => complain(cluster, error));
  });

  function inside<T>(
    record: ClusterRecord,
    use: (api: Api, record: ClusterRecord) => Promise<T>,
  ): Promise<T> {
    return using(slotApi(layout, record), (api) => use(api, record)).catch((error) => {
      throw error instanceof BatonError
        ? error
        : new BatonError('NotAnswering', `the cluster cannot be read: ${messageOf(error)}`);
    });
  }

  /** A server without Kubernetes's own resources has nothing inside to look at. */
  const isPlain = (permit: Permit): boolean => !hasKubernetesApi(readFenced(layout, permit));

  if (context.config.metrics) (await import('./metrics.ts')).exposeMetrics(context);
  await serveHost(context, 'tenant-watcher', {
    async probe({ cluster }, { signal }) {
      const record = requireServing(readRecord(layout, cluster));
      await probeFront(layout, record, signal);
      return { windows: slotOf(record).spec.windows };
    },
    survey: ({ cluster }, { signal }) =>
      inside(requireServing(readRecord(layout, cluster)), async (api, record) => ({
        ...(await inspect(api, record, signal)),
        ...(hasKubernetesApi(record)
          ? await awaitIdle(api, { selector: slotOf(record).spec.idle?.selector, waitMs: 0 }, signal)
          : { working: 0, examples: [] }),
      })),
    nodes: ({ cluster }, { signal }) =>
      inside(requireServing(readRecord(layout, cluster)), (api, record) => nodeVersions(api, record, signal)),
    async checkWatches(permit) {
      if (!isPlain(permit))
        await inside(readFenced(layout, permit), (api) => checkWatches(api, config.bounds.watchLag));
      return {};
    },
    vitals: (input, { signal }) => takeVitals(layout, readFenced(layout, input), input, signal),
    inspect: (permit, { signal }) =>
      inside(readFenced(layout, permit), async (api, record) => ({
        ...(await inspect(api, record, signal)),
        windows: slotOf(record).spec.windows,
      })),
    awaitIdle: (input, { signal }) =>
      inside(readFenced(layout, input), (api) => awaitIdle(api, input, signal)),
    prove: async (input, call) => (isPlain(input) ? {} : prove(context, input, call)),
    observe: async (permit, { signal }) =>
      isPlain(permit) ? { at: timestamp(), holders: {}, nodes: {} } : observer.begin(permit, signal),
    conclude: async (input, { signal }) =>
      isPlain(input)
        ? {}
        : marked(layout, marks.watching(input.cluster), () => observer.conclude(input, signal)),
  });
}
