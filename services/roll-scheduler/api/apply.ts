import type { apiVerbs } from '../../../shared/contract/api.ts';
import { type ClusterSpec, type Policy, policyOf } from '../../../shared/contract/cluster.ts';
import type { RollRequest } from '../../../shared/contract/request.ts';
import { digestOfOrder } from '../../../shared/contract/request-identity.ts';
import type { CallContext, InputOf, OutputOf } from '../../../shared/contract/verbs.ts';
import { compareVersions } from '../../../shared/contract/version.ts';
import { BatonError, hasCode } from '../../../shared/system/errors.ts';
import { askHost, type Description, describeOn } from '../hosts/calls.ts';
import { findOwner, freshCensus } from '../hosts/census.ts';
import { readCopies, writeCopies } from '../hosts/index-copies.ts';
import { chooseHost } from '../hosts/placement.ts';
import { checkId, enqueue } from '../queue/queue.ts';
import { indexedHost, type Scheduler } from '../storage.ts';
import { changesBetween, needsRoll } from './changes.ts';
import { refusalOfRoll, vetOn } from './dry-run.ts';

type Apply = typeof apiVerbs.apply;

function describeIfKnown(
  scheduler: Scheduler,
  host: string,
  cluster: string,
): Promise<Description | undefined> {
  return describeOn(scheduler, host, cluster).catch((error) =>
    hasCode(error, 'UnknownCluster') ? undefined : Promise.reject(error),
  );
}

/** The host that has the cluster, or is to have it. Of two applies at once, the first to write the index decides. */
async function hostFor(
  scheduler: Scheduler,
  { name, host: named }: ClusterSpec,
  dryRun: boolean,
): Promise<string> {
  const { value: placed } = await scheduler.index.get(name);
  if (placed && !placed.recalled) return placed.host;
  const services = await freshCensus(scheduler);
  const host =
    (await indexedHost(scheduler, name)) ??
    (await findOwner(scheduler, services, name, named)) ??
    (await chooseHost(scheduler, named, services));
  if (dryRun) return host;
  const first = await scheduler.index.change(name, (known) => (known ? undefined : { host }));
  await writeCopies(scheduler, await readCopies(scheduler, services));
  return first?.host ?? host;
}

function explainSilence(error: unknown, host: string, cluster: string): never {
  if (!hasCode(error, 'Unreachable')) throw error;
  throw new BatonError(
    'Unreachable',
    `${cluster} is on host ${host}, whose slot-placer does not answer: run \`baton up\` there. If the host is gone for good, ` +
      `restore ${cluster} on another, or free its name with \`baton hosts forget ${host}\``,
  );
}

async function create(
  scheduler: Scheduler,
  host: string,
  input: { spec: ClusterSpec; repair: boolean },
  { note }: CallContext,
): Promise<void> {
  const { fetch, wait, hostSilence } = scheduler.config.bounds;
  try {
    await askHost(scheduler, host, ['slot-placer', 'create'], input, {
      timeoutMs: fetch + wait,
      patienceMs: hostSilence,
      onNote: note,
    });
  } catch (error) {
    const forgotten = await describeIfKnown(scheduler, host, input.spec.name).then(
      (found) => !found,
      () => false,
    );
    if (forgotten) await scheduler.index.delete(input.spec.name);
    throw error;
  }
}

async function update(scheduler: Scheduler, host: string, cluster: string, wanted: Policy): Promise<void> {
  const { kept = ['labels', 'idle'] } = await askHost(scheduler, host, ['slot-placer', 'update'], {
    cluster,
    ...wanted,
  });
  const [ignored] =
    Object.entries(wanted).find(([field, value]) => value !== undefined && !kept.includes(field)) ?? [];
  if (ignored)
    throw new BatonError('BadSpec', `${ignored}: host ${host} runs an earlier Baton, which does not know it`);
}

/** Creates a cluster, or queues the roll that makes it match the spec. */
export async function apply(
  scheduler: Scheduler,
  input: InputOf<Apply>,
  context: CallContext,
): Promise<OutputOf<Apply>> {
  const { spec, id, dryRun, repair, force, now, canary, requestedBy } = input;
  const cluster = spec.name;
  const host = await hostFor(scheduler, spec, dryRun);
  const existing = await describeIfKnown(scheduler, host, cluster).catch((error) =>
    explainSilence(error, host, cluster),
  );
  if (!existing) {
    if (spec.host && spec.host !== host)
      throw new BatonError(
        'Busy',
        `the name ${cluster} is taken on host ${host}, so this file was not applied`,
      );
    await (dryRun
      ? vetOn(scheduler, host, spec, false, context)
      : create(scheduler, host, { spec, repair: false }, context));
    return { action: 'create', changes: [] };
  }

  const { spec: serving, front, state, createdAt } = existing;
  const changes = changesBetween(serving, { ...front, host }, spec);
  if (state === 'creating' && !createdAt && changes.length > 0)
    throw new BatonError(
      'Busy',
      `${cluster} is being created from another file, so this one was not applied`,
    );
  const action = needsRoll(changes)
    ? 'roll'
    : state !== 'running'
      ? 'start'
      : changes.length > 0
        ? 'update'
        : 'none';
  if (compareVersions(spec.version, serving.version) < 0 && !input.allowDowngrade) {
    throw new BatonError(
      'Downgrade',
      `${cluster} runs ${serving.version}, and the file says ${spec.version}: update the file, or pass --allow-downgrade`,
    );
  }

  const version = spec.version === serving.version ? undefined : spec.version;
  // The file was judged against this version. A roll ahead in the queue could make it a downgrade.
  const expectVersion = version && !repair ? serving.version : undefined;
  const fields = { version, expectVersion, repair, force, now, canary };
  if (dryRun) {
    if (action === 'roll')
      return {
        action,
        changes,
        refusal: await refusalOfRoll(scheduler, host, existing, spec, fields, context),
      };
    if (changes.length > 0) await vetOn(scheduler, host, spec, true, context);
    return { action, changes };
  }
  const request: RollRequest = { ...fields, id, kind: 'cluster', requestedBy, reason: 'baton apply' };
  if (action === 'roll')
    await checkId(scheduler, cluster, id, { request, digest: digestOfOrder({ request, spec }) });

  if (state !== 'running') await create(scheduler, host, { spec: serving, repair }, context);
  // A roll keeps to the windows that the host has, so new ones do not wait for it.
  if (action === 'roll' ? changes.some(({ field }) => field === 'windows') : changes.length > 0)
    await update(
      scheduler,
      host,
      cluster,
      action === 'roll' ? { ...policyOf(serving), windows: spec.windows } : policyOf(spec),
    );
  if (action === 'roll') await enqueue(scheduler, { cluster, host, spec, request });
  return { action, changes };
}
