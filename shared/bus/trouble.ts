import * as z from 'zod';
import { BatonError, hasCode } from '../system/errors.ts';
import { sleep } from '../system/time.ts';
import type { Bus } from './connection.ts';
import { healthSubject } from './roles.ts';

const askMs = 3000;
const watchEveryMs = 10_000;

const healthAnswer = z.object({
  data: z.object({
    error: z.string().optional(),
    /** 2.9 tells only the first, as `error`. */
    errors: z.array(z.object({ error: z.string().optional() })).optional(),
  }),
});

export type JetStreamState =
  /** `leftBehind` is set if the store has streams of Baton's from before it used accounts. */
  | { state: 'sound'; leftBehind: boolean }
  | { state: 'failed'; cause: string }
  | { state: 'silent' }
  /** The server does not let this login ask. */
  | { state: 'unknown' };

/** What the server's own health check says. Only that tells of a stream which has stopped storing after a failed write. */
export async function jetStreamState(bus: Bus, timeoutMs = askMs): Promise<JetStreamState> {
  const reply = await bus
    .request(healthSubject, { details: true }, timeoutMs)
    .catch((error) => (hasCode(error, 'NotAllowed') ? undefined : Promise.reject(error)));
  if (reply?.answered === false && reply.why === 'silence') return { state: 'silent' };
  const health = reply?.answered ? healthAnswer.safeParse(reply.data).data?.data : undefined;
  if (!health) return { state: 'unknown' };
  const ours = [health, ...(health.errors ?? [])].flatMap(({ error = '' }) =>
    /not enabled|> (KV_)?BATON_/.test(error) ? [error] : [],
  );
  const cause = ours.find((error) => !error.includes("'$G > "));
  return cause ? { state: 'failed', cause } : { state: 'sound', leftBehind: ours.length > 0 };
}

/** `what` is what was seen, such as the server's own words. */
export function jetStreamFailure(what: string): BatonError {
  return new BatonError(
    'JetStreamFailed',
    `${what}: check NATS's disk and its log. Baton's own NATS recovers once the disk has room; restart any other`,
  );
}

export const describeCause = (cause: string): string => `NATS's JetStream has stopped storing (${cause})`;

/** Calls `failed` each time that JetStream begins to fail. It rejects when `signal` aborts. */
export async function watchJetStream(
  bus: Bus,
  signal: AbortSignal,
  failed: (words: string) => void,
): Promise<void> {
  for (let before: JetStreamState['state'] = 'sound'; before !== 'unknown'; ) {
    await sleep(watchEveryMs, signal);
    const found = await jetStreamState(bus);
    if (found.state === 'failed' && before !== 'failed' && !signal.aborted)
      failed(jetStreamFailure(describeCause(found.cause)).message);
    before = found.state;
  }
}
