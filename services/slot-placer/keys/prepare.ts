// What must be done before a roll's new slot can start with its keys.
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { encryptionIn, encryptionInUse } from '../../../shared/control-plane/distributions/settings.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { isEncrypted } from '../../../shared/control-plane/pki/encryption-keys.ts';
import { newGeneration } from '../../../shared/control-plane/pki/generations.ts';
import { newestOf, setOf } from '../../../shared/host/keys.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { type Api, using } from '../../../shared/kube/api.ts';
import { aggregatedVersions, storedCollections, summaryOf } from '../../../shared/kube/readable.ts';
import { rewriteObjects } from '../../../shared/kube/rewrite.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { readIfPresent, replaceFile } from '../../../shared/system/files.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { previousDir } from '../roll/previous.ts';
import { requireRevocationsKept } from './plan.ts';

/** `/api/v1/secrets` is `secrets`, and `/apis/apps/v1/deployments` is `deployments.apps`. */
const resourceAt = (collection: string): string =>
  collection.replace(/^\/api\/v1\//, '').replace(/^\/apis\/([^/]+)\/[^/]+\/(.+)/, '$2.$1');

/** A revision after which only this slot's server has written. It is kept, so that a rewrite which is cut short can go on. */
async function revisionFor(slot: Slot, api: Api, signal: AbortSignal): Promise<number> {
  const kept = slotOf(slot.record).rewritingSince;
  if (kept !== undefined) return kept;
  const { metadata } = await api.json<{ metadata: { resourceVersion: string } }>(
    '/api/v1/namespaces?limit=1',
    {
      signal,
    },
  );
  const rewritingSince = Number(metadata.resourceVersion);
  slot.cluster.update((draft) => Object.assign(slotOf(draft), { rewritingSince }));
  return rewritingSince;
}

/** Has the serving slot store every encrypted object under the new key. The new slot's proof then shows that it reads them all. */
async function reencrypt(slot: Slot, api: Api, { signal, note }: CallContext): Promise<number> {
  const config = encryptionInUse(slot);
  const since = await revisionFor(slot, api, signal);
  const aggregated = await aggregatedVersions(api, signal);
  let total = 0;
  for (const collection of await storedCollections(api, signal, aggregated)) {
    if (!isEncrypted(config, resourceAt(collection))) continue;
    note(`rewriting ${resourceAt(collection)} with the new key`);
    const { count, problems } = await rewriteObjects(api, collection, since, signal);
    if (problems.size > 0)
      throw new BatonError(
        'CheckFailed',
        `the old key is kept, since these objects could not be rewritten: ${summaryOf(problems)}`,
      );
    total += count;
  }
  return total;
}

/** It can be repeated until the new slot has been recorded. */
export async function prepareKeys(cluster: Cluster, context: CallContext): Promise<void> {
  const { id, target, findings, stage } = cluster.roll;
  if (!target || stage !== 'claimed') return;
  // A credential may have been revoked while the roll was being planned.
  requireRevocationsKept(cluster, target);
  const { rotation } = findings;
  const serving = new Slot(cluster);
  // The replica that went first has made the keys, or rewritten the objects.
  const isFirst = !target.matched;
  if (isFirst && rotation?.stage === 'accept') {
    const { previous } = cluster.record;
    const files = await newGeneration(rotation.of, newestOf(setOf(target, rotation.of)), {
      cluster: cluster.name,
      generation: setOf(serving.config, rotation.of).issuer,
      read: (file) => readIfPresent(serving.pki(file)),
      encryptionConfigs: [
        encryptionInUse(serving) ?? [],
        (previous && encryptionIn(previous.spec, previousDir(cluster))) ?? [],
      ].flat(),
    });
    for (const [file, text] of Object.entries(files)) replaceFile(serving.pki(file), text);
  }
  if (!rotation) return;
  const isRewritten = isFirst && rotation.of === 'encryption' && rotation.stage === 'drop';
  const reencrypted = isRewritten
    ? await using(serving.api(), (api) => reencrypt(serving, api, context))
    : undefined;
  if (cluster.roll.id !== id) throw new BatonError('Fenced', `another roll has claimed ${cluster.name}`);
  cluster.updateRoll((roll, draft) => {
    roll.findings.reencrypted = reencrypted;
    draft.rekeyed = true;
  });
}
