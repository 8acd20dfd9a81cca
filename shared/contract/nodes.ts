// Who the nodes of a cluster are, which versions run on them, and how those stand to the server's.

import * as z from 'zod';
import { parseVersion, tryParseVersion } from './version.ts';
import { examplesOf } from './words.ts';

const mostNodeLag = 3;

export const nodeGroup = z.object({
  program: z.enum(['kubelet', 'kube-proxy']).describe('Which program this is about.'),
  version: z.string().describe("Its version. For kube-proxy, this is the tag of the pod's image."),
  count: z.number().describe('How many nodes run that version.'),
  nodes: z.array(z.string()).describe('The first few of those nodes.'),
  blocks: z
    .string()
    .optional()
    .describe('The next minor, if the cluster cannot go to it while this version runs.'),
});
export type NodeGroup = z.infer<typeof nodeGroup>;

/** How a kubelet or a kube-proxy breaks upstream's skew policy beside that server, if it does. */
export function nodeSkew(version: string, server: string): string | undefined {
  const [node, target] = [tryParseVersion(version), parseVersion(server)];
  if (node?.major !== target.major) return 'cannot be compared with';
  if (node.minor > target.minor) return 'is newer than';
  return target.minor - node.minor > mostNodeLag ? `is more than ${mostNodeLag} minors behind` : undefined;
}

/** Marks the groups that keep a server which acts as `server` from going to the minor after it. */
export function withBlocked(groups: NodeGroup[], server: string): NodeGroup[] {
  const { major, minor } = parseVersion(server);
  const next = `${major}.${minor + 1}`;
  const blocks = ({ program, version }: NodeGroup): boolean =>
    (program === 'kubelet' || tryParseVersion(version) !== undefined) &&
    nodeSkew(version, `v${next}.0`) !== undefined;
  return groups.map((group) => ({ ...group, blocks: blocks(group) ? next : undefined }));
}

export function describeNodes({ count, nodes }: NodeGroup): string {
  return examplesOf(nodes, count);
}

/** Kubernetes knows a node as a user whose name has this prefix, and who is in this group. */
export const nodePrefix = 'system:node:';
export const nodesGroup = 'system:nodes';
