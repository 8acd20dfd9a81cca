// Applies the user's manifests. Nothing is ever deleted for them.

import type { V1APIResourceList } from '@kubernetes/client-node';
import { ApiError } from '../../../shared/kube/api.ts';
import { applyAt, groupPath, objectPath } from '../../../shared/kube/objects.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import type { Post } from './board.ts';
import type { Manifest, ManifestObject } from './manifest-files.ts';
import type { Round } from './objects.ts';
import { claimedPaths } from './objects.ts';

/** Other objects need these to exist. */
const isFoundation = ({ kind }: ManifestObject): boolean =>
  kind === 'Namespace' || kind === 'CustomResourceDefinition';

/** Finds the path of each object. It asks once for each API version. */
function pathFinder({ api, signal }: Round): (object: ManifestObject) => Promise<string> {
  const groups = new Map<string, V1APIResourceList | undefined>();
  return async ({ apiVersion, kind, name, namespace = 'default' }) => {
    if (!groups.has(apiVersion)) groups.set(apiVersion, await api.find(groupPath(apiVersion), { signal }));
    const resource = groups
      .get(apiVersion)
      ?.resources.find((each) => each.kind === kind && !each.name.includes('/'));
    if (!resource) throw new Error(`the cluster has no ${kind} in ${apiVersion}`);
    return objectPath(apiVersion, resource.name, resource.namespaced ? namespace : undefined, name);
  };
}

/** The server's words may quote the object. */
function describe(error: unknown, { kind }: ManifestObject): string {
  if (!(error instanceof ApiError)) return messageOf(error);
  if (kind === 'Secret' && error.status !== 404)
    return `the server answered ${error.status}, and \`kubectl apply --server-side\` shows why`;
  return error.message.replace(/^\S+ answered \d+: /, '').replaceAll('\\"', '"');
}

/** If the hosts of a cluster have different files of one name, the newest counts. */
function newerElsewhere(
  { file, digest, changedAt }: Manifest,
  posts: Map<string, Post | undefined>,
): string | undefined {
  const [host] =
    [...posts].find(([, post]) => {
      const other = post?.manifests[file];
      return other && other.digest !== digest && other.changedAt >= changedAt;
    }) ?? [];
  return (
    host && `host ${host} has a newer file of this name: copy it here, or touch this one to have it count`
  );
}

/** Returns what went wrong. One bad object holds up no other. */
export async function applyManifests(
  round: Round,
  manifests: Manifest[],
  posts: Map<string, Post | undefined>,
): Promise<string[]> {
  const problems: string[] = [];
  const objects = manifests.flatMap((manifest) => {
    const problem = manifest.problem ?? newerElsewhere(manifest, posts);
    if (problem) problems.push(`manifests/${manifest.file}: ${problem}`);
    return problem
      ? []
      : manifest.objects.map((object) => ({
          ...object,
          place: `manifests/${manifest.file}: line ${object.line}`,
        }));
  });
  if (objects.length === 0) return problems;
  const [pathTo, claimed, applied] = [pathFinder(round), claimedPaths(round), new Map<string, string>()];
  for (const object of objects.toSorted(
    (one, other) => Number(isFoundation(other)) - Number(isFoundation(one)),
  )) {
    round.signal.throwIfAborted();
    try {
      const path = await pathTo(object);
      // Two writers would undo each other's work in every round.
      if (applied.has(path)) throw new Error(`it is already defined in ${applied.get(path)}`);
      if (claimed.has(path))
        throw new Error(
          `Baton keeps this object, unless the cluster's file has \`network.${claimed.get(path)}: false\``,
        );
      applied.set(path, object.place);
      await applyAt(round.api, path, Buffer.from(object.text), {
        manager: 'baton-manifests',
        signal: round.signal,
      });
    } catch (error) {
      problems.push(`${object.place}: ${object.kind} ${object.name}: ${describe(error, object)}`);
    }
  }
  return problems;
}
