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

/**
 * At most one terminator takes a cluster's new connections. After a change of front or release, former
 * terminators stay until their clients have gone.
 */
export function terminatorsOf(layout: Layout, cluster: string): TerminatorClient[] {
  return ownProcesses(layout, (name) => name === terminatorName(cluster)).map(
    (id) => new TerminatorClient(layout, id),
  );
}

/** Asks each terminator, and leaves out those that do not answer: a terminator that has exited has no clients to count. */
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
