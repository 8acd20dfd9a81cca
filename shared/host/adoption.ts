import * as z from 'zod';
import type { Lineup } from '../contract/lineup.ts';
import { frontAt } from '../contract/lineup.ts';
import { whyNoConnection } from '../system/connect.ts';
import { readIfPresent } from '../system/files.ts';
import { isAlive, processId } from '../system/procfs.ts';
import { readStored } from '../system/stored.ts';
import type { Layout } from './layout.ts';

/** What `baton adopt` leaves for slot-placer, beside a `pki/`. Keys never cross NATS. */
const offer = z.object({
  /** The command that made the offer. If it dies, the adoption is called off. */
  by: processId,
  /** The old controllers. Baton never signals them: it waits for their operator to. */
  processes: z.array(processId),
  /** Whether the cluster has servers on other hosts. */
  hasPeers: z.boolean().optional(),
  /** For a replica, whose cluster file cannot name it: the address that the old server advertises. */
  address: z.ipv4().optional(),
});
export type Offer = z.infer<typeof offer>;

export function offerPath(layout: Layout, cluster: string, ...segments: string[]): string {
  return layout.path('adoptions', cluster, ...segments);
}

export function readOffer(layout: Layout, cluster: string): Offer | undefined {
  return readStored(offerPath(layout, cluster, 'offer.json'), offer.parse);
}

/** `proving` and `proven`: the old server still has the port. `switched`: the front has it. */
export const adoption = offer.extend({ stage: z.enum(['proving', 'proven', 'switched']) });
export type Adoption = z.infer<typeof adoption>;

/** The adoption that a running `baton adopt` asks for. */
export function offeredAdoption(layout: Layout, cluster: string): Adoption | undefined {
  const found = readOffer(layout, cluster);
  return found && isAlive(found.by) ? { ...found, stage: 'proving' } : undefined;
}

/** In `pki/`, so that every replica gets it: the `ADDRESS:PORT` of the cluster's other servers when it was adopted. */
export const oldServersFile = 'old-servers';

const connectMs = 1000;

async function listens(server: string): Promise<boolean> {
  const [host = '', port] = server.split(':');
  return (await whyNoConnection(host, Number(port), connectMs)) === undefined;
}

/**
 * Whether the `kubernetes` endpoint, which has these entries, is an old server's to write. Such a server would undo
 * each change within seconds. It is one that has not been adopted yet, and still listens.
 */
export async function oldServerKeepsEndpoint(
  layout: Layout,
  { name, replica }: { name: string; replica?: { lineup: Lineup } },
  listed: string[],
): Promise<boolean> {
  const old = readIfPresent(layout.pki(name, oldServersFile))?.split('\n') ?? [];
  const adopted = replica?.lineup.replicas.filter((each) => each.state !== 'joining').map(frontAt) ?? [];
  const left = listed.filter((each) => old.includes(each) && !adopted.includes(each));
  return (await Promise.all(left.map(listens))).includes(true);
}
