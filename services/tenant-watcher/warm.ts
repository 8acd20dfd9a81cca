import type { V1APIService, V1CustomResourceDefinition } from '@kubernetes/client-node';
import { BatonError, messageOf } from '../../shared/errors.ts';
import type { Api } from '../../shared/kube/api.ts';
import { sleep } from '../../shared/time.ts';

const atOnce = 8;
/** After this long, the old slot is asked whether it can do what the new one cannot. */
const askOldAfterMs = 2000;

type Conditions = { type: string; status: string }[] | undefined;
const holds = (conditions: Conditions, wanted: string): boolean =>
  conditions?.some(({ type, status }) => type === wanted && status === 'True') ?? false;

/** Requests that a server fails just after it is ready, until its caches have filled. */
async function coldPaths(api: Api, reachesPods: boolean, signal: AbortSignal): Promise<string[]> {
  const [definitions, services] = await Promise.all([
    api.list<V1CustomResourceDefinition>('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
      signal,
    }),
    api.list<V1APIService>('/apis/apiregistration.k8s.io/v1/apiservices', { signal }),
  ]);
  const resources = definitions.items
    .filter(
      ({ metadata, status }) => !metadata?.deletionTimestamp && holds(status?.conditions, 'Established'),
    )
    .filter(({ spec }) => reachesPods || !spec.conversion?.webhook?.clientConfig?.service)
    .flatMap(({ spec }) =>
      spec.versions
        .filter(({ served }) => served)
        .map(
          ({ name }) =>
            `/apis/${spec.group}/${name}/${spec.names.plural}?watch=true&resourceVersion=0&fieldSelector=metadata.name%3Dbaton-probe`,
        ),
    );
  const aggregated = services.items
    .filter(({ spec, status }) => reachesPods && spec?.service && holds(status?.conditions, 'Available'))
    .map(({ spec }) => `/apis/${spec?.group}/${spec?.version}`);
  return [...resources, ...aggregated];
}

/** Undefined if the request succeeds; otherwise what happened. */
async function problemWith(api: Api, path: string, signal: AbortSignal): Promise<string | undefined> {
  try {
    const response = await api.open(path, { signal });
    response.destroy();
    return response.statusCode === 200 ? undefined : `it answered ${response.statusCode}`;
  } catch (error) {
    return messageOf(error);
  }
}

/** The paths that fail, each with what happened. */
async function failing(api: Api, paths: string[], signal: AbortSignal): Promise<Map<string, string>> {
  const queue = [...paths];
  const problems = new Map<string, string>();
  const work = async (): Promise<void> => {
    for (let path = queue.pop(); path; path = queue.pop()) {
      const problem = await problemWith(api, path, signal);
      if (problem) problems.set(path, problem);
    }
  };
  await Promise.all(Array.from({ length: atOnce }, work));
  return problems;
}

const resourceOf = (path: string): string => path.replace(/\?.*/, '');

/**
 * Asks the new slot for each custom resource and aggregated API until it serves all that the old
 * slot can. Returns a warning for each that neither serves.
 */
export async function warm(
  old: Api,
  fresh: Api,
  reachesPods: boolean,
  signal: AbortSignal,
): Promise<string[]> {
  const warnings: string[] = [];
  let cold = await failing(fresh, await coldPaths(fresh, reachesPods, signal), signal);
  let askOldAt = performance.now() + askOldAfterMs;
  for (let [first] = cold; first; [first] = cold) {
    await sleep(50);
    cold = await failing(fresh, [...cold.keys()], signal);
    if (signal.aborted) {
      throw new BatonError('GateFailed', `the new slot does not serve ${resourceOf(first[0])}: ${first[1]}`);
    }
    if (performance.now() < askOldAt) continue;
    // The old slot is asked for a page, not a watch: a page is served from the store while the
    // cache of a resource that nobody reads is still cold.
    const pageOf = (path: string): string => `${resourceOf(path)}?limit=1`;
    const onOld = await failing(old, [...cold.keys()].map(pageOf), signal);
    for (const path of signal.aborted ? [] : cold.keys()) {
      const problem = onOld.get(pageOf(path));
      if (problem && cold.delete(path)) warnings.push(`neither slot serves ${resourceOf(path)}: ${problem}`);
    }
    askOldAt = performance.now() + askOldAfterMs;
  }
  return warnings;
}
