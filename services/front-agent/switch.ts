import { terminates } from '../../shared/contract/front.ts';
import type { Permit } from '../../shared/contract/host.ts';
import type { Findings } from '../../shared/contract/report.ts';
import { probeFront } from '../../shared/host/access.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { backendOf, readFenced, slotOf } from '../../shared/host/record.ts';
import type { RelayClient } from '../../shared/host/relay/client.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { timestamp } from '../../shared/system/time.ts';
import type { Fronts } from './fronts.ts';

/** Switches the front to the record's slot, and confirms it with the relay and with a request. */
export async function switchFront(
  layout: Layout,
  relay: RelayClient,
  fronts: Fronts,
  permit: Permit,
  signal: AbortSignal,
): Promise<Findings> {
  const record = readFenced(layout, permit);
  await fronts.converge(record.name);
  const { backend, via } = await relay.send('status', { route: record.name });
  const flippedAt = timestamp();
  if (backend !== backendOf(record)) {
    throw new BatonError(
      'FrontUnavailable',
      `the front points at ${backend ?? 'nothing'}, not at ${backendOf(record)}`,
    );
  }
  if (terminates(slotOf(record).spec) && !via)
    throw new BatonError(
      'FrontUnavailable',
      'the relay is of a release that knows no terminating front, and stays until it is next started',
    );
  await probeFront(layout, record, signal);
  return { flippedAt, frontBackend: backend };
}
