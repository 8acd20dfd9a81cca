import type { Slot } from '../../../shared/control-plane/members/slot.ts';
import { backendOf } from '../../../shared/host/record.ts';
import { lapseMs } from '../../../shared/host/relay/protocol.ts';
import { type Api, using } from '../../../shared/kube/api.ts';
import { becomes, sleep } from '../../../shared/system/time.ts';

/** Time for bytes that the relay has already passed on to reach a handler, and for an answer to come back. */
const marginMs = 25;
/**
 * In this time a request reaches a handler, where the server counts it. A connection that stays unanswered
 * beside an idle server is a stream, such as an agent's tunnel, and the new slot is waiting for that.
 */
const arrivalMs = 500;

/** The relay cannot see into HTTP/2, so the server is asked. The question itself counts as one. */
async function isIdle(api: Api): Promise<boolean> {
  const { body } = await api.fetch('/metrics');
  const executing = [...body.matchAll(/^apiserver_flowcontrol_current_executing_requests\{.*\} (\S+)$/gm)];
  return executing.reduce((sum, [, count]) => sum + Number(count), 0) <= 1;
}

/** Keeps new requests from a server that will exit at its signal, and lets those in flight finish. Returns when that lapses. */
export async function quiesce(slot: Slot): Promise<number> {
  const { relay, config } = slot.host;
  const leaving = { route: slot.record.name, backend: backendOf(slot.record, slot.name) };

  let lapsesAt = Number.POSITIVE_INFINITY;
  await relay.send('settle', { ...leaving, boundMs: 0 });
  const arrivedAt = performance.now() + arrivalMs;
  await using(slot.api(), async (api) => {
    const isQuiet = (holdHttp2: boolean) => async (): Promise<boolean> => {
      const sentAt = performance.now();
      const { unanswered } = await relay.send('dismiss', { ...leaving, holdHttp2 });
      // A dismissal that has lapsed cannot be renewed.
      if (performance.now() >= lapsesAt) return true;
      lapsesAt = sentAt + lapseMs.dismissal;
      await sleep(marginMs);
      return (unanswered === 0 || sentAt > arrivedAt) && (await isIdle(api));
    };
    // Slow requests first, while HTTP/2 clients are still served.
    await becomes(isQuiet(false), config.bounds.stop);
    await becomes(isQuiet(true), config.bounds.stopUnanswering);
  });
  await sleep(marginMs);
  return lapsesAt;
}
