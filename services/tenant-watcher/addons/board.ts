// Replicas have no leader for their add-ons. Each posts what it wants in one ConfigMap, and reads what the others want.

import type { V1ConfigMap } from '@kubernetes/client-node';
import * as z from 'zod';
import { applyAt, objectPath } from '../../../shared/kube/objects.ts';
import type { Round } from './objects.ts';

const name = 'baton-addons';

const post = z.object({
  wish: z.string(),
  /** By file name. */
  manifests: z.record(z.string(), z.object({ digest: z.string(), changedAt: z.number() })),
});
export type Post = z.infer<typeof post>;

/** Posts this replica's part, and returns the last that each other host has posted, also if that host has left since. */
export async function exchangePosts(
  { api, host, record, signal }: Round,
  own: Post,
): Promise<Map<string, Post | undefined>> {
  if (!record.replica) return new Map();
  const body = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name },
    data: { [host]: JSON.stringify(own) },
  };
  const path = objectPath('v1', 'configmaps', 'kube-system', name);
  const { data = {} } = await applyAt<V1ConfigMap>(api, path, body, { manager: `baton-${host}`, signal });
  const others = Object.entries(data).filter(([each]) => each !== host);
  return new Map(others.map(([each, text]) => [each, post.safeParse(JSON.parse(text)).data]));
}
