import type { Permit } from '../../shared/contract/host.ts';
import type { Findings } from '../../shared/contract/report.ts';
import { probeFront } from '../../shared/host/access.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { backendOf, readFenced } from '../../shared/host/record.ts';
import type { RelayClient } from '../../shared/host/relay/client.ts';
import { inspectSwitch } from '../../shared/host/switch.ts';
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
  const [backend, flippedAt] = [backendOf(record), timestamp()];
  const { problem } = await inspectSwitch({ layout, relay }, record.name, backend);
  if (problem)
    throw new BatonError('FrontUnavailable', `the front of ${record.name} is not in order: ${problem}`);
  await probeFront(layout, record, signal);
  return { flippedAt, frontBackend: backend };
}
