import { type BoundName, withBound } from '../host/bounds.ts';
import { totalFailure } from '../host/relay/protocol.ts';
import { inspectSwitch } from '../host/switch.ts';
import { BatonError } from '../system/errors.ts';
import { lastingProblem } from '../system/time.ts';
import type { ClusterHandle } from './cluster.ts';

/** Waits until the front listens and, if a backend is named, until the switch to it is confirmed. */
export async function awaitFront(
  { host, name }: ClusterHandle,
  backend: string | undefined,
  bound: BoundName,
  signal?: AbortSignal,
): Promise<void> {
  const look = async (): Promise<string | undefined> =>
    backend
      ? (await inspectSwitch(host, name, backend)).problem
      : totalFailure(await host.relay.send('status', { route: name }));
  const problem = await lastingProblem(look, host.config.bounds[bound], signal);
  if (problem)
    throw new BatonError(
      'FrontUnavailable',
      withBound(`the front of ${name} is not in order: ${problem}`, bound),
    );
}
