// Chooses among the endpoints of the user's etcd. All are asked at once, so a silent one costs no time.
import { endpointsOf } from '../../contract/cluster-store.ts';
import { encode, fieldOf, numberOf } from '../../kube/protobuf.ts';
import { BatonError, messageOf } from '../../system/errors.ts';
import { within } from '../../system/time.ts';
import type { Slot } from '../members/slot.ts';
import { markKey } from './contents.ts';
import { withStore } from './grpc.ts';

/** How long the other endpoints have to answer, once the first has. */
const stragglersMs = 300;

interface Answer {
  url: string;
  clusterId?: number;
}

/** The read is a consistent one, which a member that is cut off from its quorum does not answer. */
async function ask(slot: Slot, url: string): Promise<Answer> {
  const answer = await withStore(slot, url, (call) => call('KV/Range', encode({ 1: markKey }))).catch(
    (error) => {
      throw new Error(`${url}: ${messageOf(error)}`);
    },
  );
  return { url, clusterId: numberOf(fieldOf(answer, 1), 1) };
}

/**
 * The endpoint that answers first. A server spreads its requests over all of them, so this throws if two are members
 * of different etcds.
 */
export async function answeringEndpoint(slot: Slot): Promise<string> {
  const urls = endpointsOf(slot.spec.store);
  if (urls.length === 1) return urls.join();
  const asked = urls.map((url) => ask(slot, url));
  const first = await Promise.any(asked).catch(({ errors }: AggregateError) => {
    throw new Error(`no endpoint of etcd answers: ${errors.map(messageOf).join('; ')}`);
  });
  const answers = await Promise.all(
    asked.map((each) =>
      within(
        each.catch(() => undefined),
        stragglersMs,
      ),
    ),
  );
  const stranger = answers.find((each) => each && each.clusterId !== first.clusterId);
  if (stranger)
    throw new BatonError(
      'WrongStore',
      `store.external.endpoints: ${[first.url, stranger.url].sort().join(' and ')} belong to different etcds. List only the members of one`,
    );
  return first.url;
}
