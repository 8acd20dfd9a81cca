// The one place that asks the relay and the terminators whether a front has been switched.
import type { Layout } from './layout.ts';
import type { RelayClient } from './relay/client.ts';
import { askEach, terminatorsOf } from './terminator/client.ts';

interface Switch {
  /** Some part of the front leads to the backend, so a client may have reached it. */
  hasBegun: boolean;
  /** Why the switch is not confirmed. It is confirmed when the front listens and all its parts lead to the backend. */
  problem: string | undefined;
}

/** Throws if the relay does not answer, because then nothing is known. */
export async function inspectSwitch(
  { layout, relay }: { layout: Layout; relay: RelayClient },
  cluster: string,
  backend: string,
): Promise<Switch> {
  // front-agent tells the terminators before the relay, and may have died in between.
  const terminators = await askEach(terminatorsOf(layout, cluster), (each) => each.send('open', { backend }));
  const front = await relay.send('status', { route: cluster });
  const hasBegun = front.backend === backend || terminators.some(({ active }) => active);
  if (terminators.some(({ active }) => !active))
    return { hasBegun, problem: `its terminator does not point at ${backend}` };
  const elsewhere =
    front.backend === backend ? undefined : `it points at ${front.backend ?? 'nothing'}, not at ${backend}`;
  return { hasBegun, problem: front.failure ?? elsewhere };
}
