import type { Findings } from '../../../shared/contract/report.ts';
import type { Slot } from '../../../shared/control-plane/members/slot.ts';
import { backendOf } from '../../../shared/host/record.ts';
import { redact } from '../../../shared/system/redact.ts';

const harms = ['streamsCut', 'watchesMoved', 'watchesEnded', 'answersBroken', 'connectionsClosed'] as const;
type Harm = Pick<Findings, (typeof harms)[number]>;

/** Adds to the roll's counts of what clients have seen. They are in the record, since nothing can count them again after a crash. */
export function noteHarm({ cluster }: Slot, seen: Harm): void {
  const isNews = (name: keyof Harm): boolean =>
    seen[name] !== undefined && (seen[name] > 0 || cluster.roll.findings[name] === undefined);
  if (!harms.some(isNews)) return;
  cluster.updateRoll(({ findings }) => {
    for (const name of harms.filter(isNews)) findings[name] = (findings[name] ?? 0) + (seen[name] ?? 0);
  });
}

/**
 * How many connections the relay has to a slot's server, or undefined if it does not say. Beside a terminating
 * front there are some only if the roll has changed the front.
 */
export async function directClients({ host, record, name }: Slot): Promise<number | undefined> {
  const front = await host.relay.find(record.name).catch(() => undefined);
  return front && (front.connections[backendOf(record, name)] ?? 0);
}

/** Adds a warning for each way in which a handover has not gone as planned, since clients may have noticed. */
export function withMishaps({ name, host, record }: Slot, found: Findings, mishaps: string[]): Findings {
  const { unparked, watchesEnded, streamsCut, answersBroken, oldKilled, drained } = {
    ...record.roll?.findings,
    ...found,
  };
  const all = [
    ...mishaps,
    unparked &&
      `busy HTTP/1.1 connections that could not be parked, and may each have failed a request: ${unparked}`,
    watchesEnded &&
      `watches that were ended, since they could not be moved off slot ${name} or their server died: ${watchesEnded}`,
    streamsCut && `streams that were cut on slot ${name} at bounds.streams: ${streamsCut}`,
    answersBroken && `answers that a server broke off before their end: ${answersBroken}`,
    oldKilled &&
      `the server in slot ${name} did not stop within bounds.stop, or bounds.stopUnanswering if it did not answer, and was killed with any request that it still had`,
    drained && `connections to slot ${name} that the front had to close after bounds.drain: ${drained}`,
  ];
  const warnings = all.flatMap((each) => (each ? `handover: ${redact(each)}` : []));
  for (const warning of warnings) host.log.warn({ cluster: record.name }, warning);
  return warnings.length > 0 ? { ...found, warnings } : found;
}
