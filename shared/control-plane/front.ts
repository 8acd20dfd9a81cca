import { type BoundName, withBound } from '../host/bounds.ts';
import { askEach, terminatorsOf } from '../host/terminator/client.ts';
import { BatonError } from '../system/errors.ts';
import { lastingProblem } from '../system/time.ts';
import type { ClusterHandle } from './cluster.ts';

/** Waits until the relay itself says that the front listens and, if one is named, has that backend. */
export async function awaitFront(
  { host, name }: ClusterHandle,
  backend: string | undefined,
  bound: BoundName,
  signal?: AbortSignal,
): Promise<void> {
  const look = async (): Promise<string | undefined> => {
    const front = await host.relay.send('status', { route: name });
    // front-agent may have died between telling a terminator and telling the relay.
    const told = backend
      ? await askEach(terminatorsOf(host.layout, name), (each) => each.send('open', { backend }))
      : [];
    if (told.some(({ active }) => !active)) return `its terminator does not point at ${backend}`;
    const elsewhere = backend && front.backend !== backend;
    return (
      front.failure ??
      (elsewhere ? `it points at ${front.backend ?? 'nothing'}, not at ${backend}` : undefined)
    );
  };
  const problem = await lastingProblem(look, host.config.bounds[bound], signal);
  if (problem)
    throw new BatonError(
      'FrontUnavailable',
      withBound(`the front of ${name} is not in order: ${problem}`, bound),
    );
}
