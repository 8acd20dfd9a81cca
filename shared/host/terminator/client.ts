import { addCounts, type RequestCounts } from '../../contract/counts.ts';
import type { ProcessId } from '../../system/procfs.ts';
import type { Layout } from '../layout.ts';
import { ownProcesses } from '../processes.ts';
import { ControlClient } from '../relay/control-client.ts';
import { type TerminatorVerbs, terminatorVerbs } from './protocol.ts';

const prefix = 'terminator-';

/** The name under which a cluster's terminator is registered, and logs. */
export const terminatorName = (cluster: string): string => prefix + cluster;

export const isTerminator = (name: string): boolean => name.startsWith(prefix);

export class TerminatorClient extends ControlClient<TerminatorVerbs> {
  readonly id: ProcessId;

  constructor(layout: Layout, id: ProcessId) {
    super(layout.terminatorSocket(id.pid, 'control'), terminatorVerbs, 'the terminator');
    this.id = id;
  }
}

/** A cluster has one, or none. Others stay until their clients have gone, after a change of its front or of Baton's release. */
export function terminatorsOf(layout: Layout, cluster: string): TerminatorClient[] {
  return ownProcesses(layout)
    .filter(({ name }) => name === terminatorName(cluster))
    .map((id) => new TerminatorClient(layout, id));
}

/** The answers of those that give one. A terminator that is gone has no clients. */
export async function askEach<T>(
  terminators: TerminatorClient[],
  ask: (each: TerminatorClient) => Promise<T>,
): Promise<T[]> {
  return (await Promise.allSettled(terminators.map(ask))).flatMap((each) =>
    each.status === 'fulfilled' ? [each.value] : [],
  );
}

/** What the front has answered since the cluster's last roll began, if it can tell. */
export async function countRequests(
  layout: Layout,
  cluster: string,
  which: { onlyReads?: boolean } = {},
): Promise<RequestCounts | undefined> {
  const all = await askEach(terminatorsOf(layout, cluster), (each) => each.send('counts', which));
  return all.length > 0 ? all.reduce((sum, each) => addCounts(sum, each)) : undefined;
}
