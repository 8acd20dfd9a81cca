import type { V1APIService, V1CustomResourceDefinition } from '@kubernetes/client-node';
import { paths } from '../../../shared/kube/objects.ts';
import {
  failingReads,
  isFilling,
  resourceOf,
  storedCollections,
  summaryOf,
  wholeRead,
} from '../../../shared/kube/readable.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { pauseAfter, type Slots } from './ability.ts';

/** This often, the old slot is asked whether it can do what the new one cannot. */
const askOldEveryMs = 2000;
/** How long a read may fail for a cause, such as a conversion webhook that is restarting. */
const patienceMs = 10_000;

type Conditions = { type: string; status: string }[] | undefined;
const isTrue = (conditions: Conditions, wanted: string): boolean =>
  conditions?.some(({ type, status }) => type === wanted && status === 'True') ?? false;

/** One request for each resource that the new slot is meant to serve, and for each aggregated API. */
async function readsOf({ fresh, signal }: Slots): Promise<string[]> {
  const reads: string[] = [];
  /** Discovery trails the definitions, and for an aggregated API it is another server's. */
  const notBuiltIn: string[] = [];
  for await (const { items } of fresh.pages<V1CustomResourceDefinition>(paths.crds, { signal })) {
    for (const { metadata, spec, status } of items) {
      const versions = spec.versions.flatMap(({ name, served }) => (served ? `${spec.group}/${name}` : []));
      notBuiltIn.push(...versions);
      if (metadata?.deletionTimestamp || !isTrue(status?.conditions, 'Established')) continue;
      reads.push(...versions.map((version) => wholeRead(`/apis/${version}/${spec.names.plural}`)));
    }
  }
  const services = await fresh.list<V1APIService>(paths.apiServices, { signal });
  for (const { spec, status } of services.items) {
    if (!spec?.service) continue;
    notBuiltIn.push(`${spec.group}/${spec.version}`);
    if (isTrue(status?.conditions, 'Available')) reads.push(`/apis/${spec.group}/${spec.version}`);
  }
  return [...reads, ...(await storedCollections(fresh, signal, notBuiltIn)).map(wholeRead)];
}

/**
 * Waits until the new slot has read every object that the old slot can. That also fills its caches, without which
 * it would answer 429. Returns a warning for each resource that neither slot serves.
 */
export async function proveResources(slots: Slots): Promise<string[]> {
  const { old, fresh, signal } = slots;
  const warnings: string[] = [];
  let failing = await failingReads(fresh, await readsOf(slots), signal);
  const start = performance.now();
  const failure = (): BatonError =>
    new BatonError('GateFailed', `the new slot cannot read what the old one can: ${summaryOf(failing)}`);

  for (let askedOldAt = start; failing.size > 0; ) {
    await pauseAfter(performance.now() - start, signal);
    const latest = await failingReads(fresh, [...failing.keys()], signal);
    if (signal.aborted) throw failure();
    failing = latest;
    if (performance.now() - askedOldAt < askOldEveryMs) continue;

    const isLate = performance.now() - start >= patienceMs;
    const onOld = await failingReads(old, [...failing.keys()], signal);
    if (signal.aborted) throw failure();
    askedOldAt = performance.now();
    for (const [path, problem] of onOld) {
      // The old slot begins to fill the cache of a custom resource only when somebody asks for it.
      if (isFilling(problem) && !isLate) continue;
      failing.delete(path);
      warnings.push(`neither slot serves ${resourceOf(path)}: ${problem}`);
    }
    if (isLate && ![...failing.values()].every(isFilling)) throw failure();
  }
  return warnings;
}
