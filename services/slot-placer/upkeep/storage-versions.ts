// An object stays in the version in which it was last written, and a later minor may be unable to read that version.
// So once an upgrade is final, the objects of each resource whose storage version has changed are written again.

import type { Check } from '../../../shared/contract/check.ts';
import type { Plan } from '../../../shared/contract/host.ts';
import { replicasIn } from '../../../shared/contract/lineup.ts';
import type { SlotChange } from '../../../shared/contract/operation.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { minorOf, minorsBetween } from '../../../shared/contract/version.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { actsAs, type ClusterRecord, isReplicated, slotOf } from '../../../shared/host/record.ts';
import { using } from '../../../shared/kube/api.ts';
import { rewriteObjects } from '../../../shared/kube/rewrite.ts';
import { storageVersions } from '../../../shared/kube/storage-versions.ts';
import { BatonError, messageOf } from '../../../shared/system/errors.ts';
import { redact } from '../../../shared/system/redact.ts';
import { unlessAborted } from '../../../shared/system/time.ts';
import { isSteady } from '../backups/take.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { sharesMinor } from '../replicas/peers.ts';
import type { Pace } from './pace.ts';

const retryEveryMs = 5 * 60_000;
const checkName = 'storageVersions';

type Storage = NonNullable<ClusterRecord['storage']>;

function note(cluster: Cluster, news: Partial<Storage>): void {
  cluster.update((draft) => Object.assign(draft, { storage: { hashes: {}, ...draft.storage, ...news } }));
}

/** While Baton has a server emulate a minor, the upgrade can still be undone. Nothing is known of a custom server's resources. */
function isDue(record: ClusterRecord): boolean {
  const config = slotOf(record);
  return !config.custom && !config.emulates && record.storage?.minor !== minorOf(actsAs(config));
}

/** For a new cluster, whose server has written every object. If this fails, upkeep finds out by rewriting them. */
export async function noteFreshStorage(cluster: Cluster, signal: AbortSignal): Promise<void> {
  const slot = new Slot(cluster);
  const found =
    !slot.config.custom &&
    (await using(slot.api(), (api) => storageVersions(api, signal)).catch(() => undefined));
  if (!found) return;
  const hashes = Object.fromEntries([...found].map(([resource, { hash }]) => [resource, hash]));
  note(cluster, { hashes, minor: minorOf(actsAs(slot.config)) });
}

/**
 * A mutating webhook may change a pod template at any write, and so replace the pods. These groups have been stored as v1
 * since Kubernetes 1.22, so they are rewritten only if their storage version is seen to change.
 */
const isWorkload = (resource: string): boolean => /\.(apps|batch)$/.test(resource);

/**
 * Why another replica may be on an older minor, and would go on storing objects in the older versions. A replica that is
 * behind may not have stopped its server yet. Since the next minor waits for the rewriting, this also keeps the skew policy.
 */
async function olderReplica(cluster: Cluster): Promise<string | undefined> {
  const [behind] = replicasIn(cluster.record.replica?.lineup, 'behind');
  if (!behind && (await sharesMinor(cluster))) return undefined;
  const which = behind ? `the replica on host ${behind.host}` : 'a replica that does not answer';
  return `${which} may run an older minor. Bring that host back, or take it out of \`hosts\``;
}

/** The record notes each resource as it is finished. The server skips the write of an object that is up to date. */
async function rewriteOutdated(cluster: Cluster, signal: AbortSignal): Promise<void> {
  if (!isDue(cluster.record)) return;
  const slot = new Slot(cluster);
  const hashes = { ...cluster.record.storage?.hashes };
  await using(slot.api(), async (api) => {
    const present = [...(await storageVersions(api, signal))];
    for (const [resource, { hash }] of present) if (isWorkload(resource)) hashes[resource] ??= hash;
    const outdated = present.filter(([resource, { hash }]) => hashes[resource] !== hash);
    const left = new Set(outdated.map(([resource]) => resource));
    const earlierProblem = cluster.record.storage?.rewriting?.problem;
    let problem: string | undefined;
    const noteProgress = (): void =>
      note(
        cluster,
        left.size > 0
          ? { hashes, rewriting: { left: [...left], problem: problem ?? earlierProblem } }
          : { hashes, rewriting: undefined, minor: minorOf(actsAs(slot.config)) },
      );
    noteProgress();
    for (const [resource, { collection, hash }] of outdated) {
      const refusal = await rewriteObjects(api, collection, Number.POSITIVE_INFINITY, signal).then(
        ({ problems }) => [...problems.values()][0],
        messageOf,
      );
      signal.throwIfAborted();
      if (refusal) problem ??= redact(refusal);
      else {
        hashes[resource] = hash;
        left.delete(resource);
      }
      noteProgress();
    }
  });
}

/** Rewrites in the background while the cluster is whole and at rest. A roll calls that off, since it replaces the server. */
export function tendStorageVersions(cluster: Cluster, isWhole: boolean, pace: Pace): void {
  const { name, record, rewriting } = cluster;
  if (rewriting.busy && !isSteady(record)) void rewriting.cancel('a roll has begun');
  if (rewriting.busy || !isWhole || !isSteady(record) || !isDue(record)) return;
  if (
    record.storage?.rewriting?.problem &&
    !pace.isDue(`${name} rewriting`, retryEveryMs, Number.NEGATIVE_INFINITY)
  )
    return;
  if (isReplicated(record) && !pace.isDue(`${name} minors`)) return;
  pace.attempt(
    name,
    'rewrite its objects',
    () =>
      rewriting.run(
        async (cancelled) => (await olderReplica(cluster)) ?? rewriteOutdated(cluster, cancelled),
      ),
    { onlyFailures: true },
  );
}

/** For a roll to the next minor, while objects may still be stored as an earlier minor stored them. */
export function storageChecks(record: ClusterRecord, toVersion: string): Check[] {
  if (!isDue(record) || minorsBetween(slotOf(record).spec.version, toVersion) !== 1) return [];
  const { left = [], problem } = record.storage?.rewriting ?? {};
  return [
    problem
      ? {
          name: checkName,
          level: 'advisory',
          message: `${left.join(', ') || 'objects'} may be stored in a version that ${minorOf(toVersion)} cannot read, and could not be rewritten: ${problem}`,
        }
      : {
          name: checkName,
          level: 'notice',
          message:
            'objects are being rewritten in their present storage versions, and the roll waits for that',
        },
  ];
}

/** Finishes the rewriting before a roll to the next minor, and returns the plan with what has come of that. */
export async function afterRewriting(
  cluster: Cluster,
  plan: Plan,
  { options }: SlotChange,
  context: CallContext,
): Promise<Plan> {
  const check = plan.checks?.find(({ name }) => name === checkName);
  if (!check || (check.level === 'advisory' && options.force)) return plan;
  context.note('waiting for objects to be rewritten in their present storage versions');
  const rewritten = cluster.rewriting.runFor(context, async ({ signal }) => {
    const obstacle = await olderReplica(cluster);
    if (obstacle) throw new BatonError('VersionSkew', obstacle);
    await rewriteOutdated(cluster, signal);
  });
  await unlessAborted(rewritten, context.signal).catch((error) => {
    context.signal.throwIfAborted();
    note(cluster, {
      rewriting: { left: [], ...cluster.record.storage?.rewriting, problem: redact(messageOf(error)) },
    });
  });
  const others = plan.checks?.filter((each) => each !== check) ?? [];
  return { ...plan, checks: [...others, ...storageChecks(cluster.record, plan.toVersion)] };
}
