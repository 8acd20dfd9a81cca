import type { Client } from '../../shared/client/client.ts';
import { newRollId } from '../../shared/contract/operation.ts';
import { userName } from '../../shared/system/caller.ts';
import { BatonError, hasCode } from '../../shared/system/errors.ts';
import { followUntilInterrupted } from './follow.ts';
import { progress } from './output.ts';

/** Moves one replica to the best other host. Returns why it could not, if it could not. */
async function moveAway(client: Client, cluster: string, from: string): Promise<string | undefined> {
  const id = newRollId();
  try {
    const { hosts } = await client.ask('move', { cluster, from, id, requestedBy: userName() }, progress);
    progress(`${cluster} moves to ${hosts.join(', ')}`);
  } catch (error) {
    if (!(error instanceof BatonError) || hasCode(error, 'NotRunning')) throw error;
    return error.message;
  }
  return (await followUntilInterrupted(client, cluster, id)).error;
}

/** Cordons a host, and moves its replicas away, one after another. Returns whether all have gone. */
export async function drain(client: Client, host: string): Promise<boolean> {
  await client.ask('cordon', { host, cordoned: true });
  const { clusters = [], formerFronts = [] } =
    (await client.ask('hosts', {})).find(({ name }) => name === host) ?? {};
  const left: string[] = [];
  const forwarding = [...formerFronts];
  for (const cluster of clusters.filter((each) => !formerFronts.includes(each))) {
    const problem = await moveAway(client, cluster, host);
    if (problem) left.push(`${cluster} was not moved: ${problem}`);
    else forwarding.push(cluster);
  }
  for (const cluster of forwarding)
    progress(
      `${cluster} has left host ${host}. A front there forwards its clients until \`baton finalize ${cluster}\``,
    );
  for (const line of left) progress(line);
  return left.length === 0;
}
