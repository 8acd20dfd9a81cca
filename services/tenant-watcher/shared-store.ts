import { randomUUID } from 'node:crypto';
import type { V1ConfigMap } from '@kubernetes/client-node';
import { type Api, isStatus, withQuery } from '../../shared/kube/api.ts';
import { mirror } from '../../shared/kube/mirror.ts';
import { applyObject } from '../../shared/kube/objects.ts';
import { isFilling } from '../../shared/kube/readable.ts';
import { BatonError, messageOf } from '../../shared/system/errors.ts';

const collection = '/api/v1/namespaces/kube-system/configmaps';
const name = 'baton-probe';

/**
 * Proves that the new slot's watches follow the old slot's writes. Its kine may trail, be stuck at
 * a gap in the revisions, or be on another database. Returns a warning if the old slot cannot write.
 */
export async function proveSharedStore(
  old: Api,
  fresh: Api,
  signal: AbortSignal,
): Promise<string | undefined> {
  const mark = randomUUID();
  const done = new AbortController();
  let write: Promise<string | undefined> | undefined;
  let seen = false;
  let observation = 'the new slot could not be watched';

  const writeMark = (): Promise<string | undefined> =>
    applyObject(
      old,
      collection,
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { mark } },
      signal,
    ).then(
      () => undefined,
      (error) => {
        done.abort();
        return `the new slot's watches were not proven, since the old slot refused a write: ${messageOf(error)}`;
      },
    );

  const path = withQuery(collection, { fieldSelector: `metadata.name=${name}` });
  let excuse: string | undefined;
  /** One ConfigMap that no server can read keeps both slots from watching any. */
  const excuseIfOldFails = (): Promise<unknown> =>
    old.json(path, { signal }).catch((error) => {
      if (!isStatus(error, 429) || isFilling(messageOf(error))) return;
      excuse = `the new slot's watches were not proven, since neither slot can watch ConfigMaps: ${messageOf(error)}`;
      done.abort();
    });
  await mirror<V1ConfigMap>(fresh, path, AbortSignal.any([signal, done.signal]), {
    changed(_, maps) {
      // Writing after the list means that only the watch can show the mark.
      write ??= writeMark();
      observation = 'its watch stayed silent';
      seen = maps.some(({ data }) => data?.mark === mark);
      if (seen) done.abort();
    },
    lost(error) {
      observation = messageOf(error);
      if (isStatus(error, 429) && !isFilling(observation)) void excuseIfOldFails();
    },
  });

  const warning = await write;
  if (write && !warning) await old.fetch(`${collection}/${name}`, { method: 'DELETE' }).catch(() => {});
  if (excuse && !seen) return excuse;
  if (seen || (warning && !signal.aborted)) return warning;
  throw new BatonError(
    'GateFailed',
    `a write through the old slot did not show in a watch on the new one: ${observation}`,
  );
}
