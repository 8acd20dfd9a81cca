import { BatonError } from '../../shared/errors.ts';
import { type BoundName, withBound } from '../../shared/host/bounds.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { findRecord } from '../../shared/host/record.ts';
import type { RelayClient } from '../../shared/relay/client.ts';
import { askEach, terminatorsOf } from '../../shared/terminator/client.ts';
import { lastingProblem } from '../../shared/time.ts';
import type { Cluster } from './cluster.ts';
import type { FrontState } from './ledger.ts';

export async function frontState(layout: Layout, relay: RelayClient, cluster: string): Promise<FrontState> {
  const { state, storeOpen } = findRecord(layout, cluster) ?? {};
  if (!state) return 'missing';
  if (state === 'deleting') return 'being deleted';
  if (state === 'stopped' && !storeOpen) return 'stopped';
  // The store starts before the front, so a front that is not open yet is no obstacle.
  const front = await relay.find(cluster).catch(() => undefined);
  return front?.failure ? 'failed' : 'usable';
}

/** Waits until the relay itself says that the front listens and, if one is named, has that backend. */
export async function awaitFront(
  { host, name }: Cluster,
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
