import type { Findings } from '../../../shared/contract/report.ts';
import { redact } from '../../../shared/redact.ts';
import type { Site } from '../members/member.ts';

/** Adds a warning for each way in which a handover has not gone as planned, since clients may have noticed. */
export function withMishaps({ slot, host, record }: Site, found: Findings, mishaps: string[]): Findings {
  const { unparked, watchesEnded, streamsCut, oldKilled, drained } = found;
  const all = [
    ...mishaps,
    unparked &&
      `busy HTTP/1.1 connections that could not be parked, and may each have failed a request: ${unparked}`,
    watchesEnded && `watches that could not be moved off slot ${slot}, and were ended: ${watchesEnded}`,
    streamsCut && `streams that were cut on slot ${slot} at bounds.streams: ${streamsCut}`,
    oldKilled &&
      `the server in slot ${slot} did not stop in time, and was killed with any request that it still had`,
    drained && `connections to slot ${slot} that the front had to close: ${drained}`,
  ];
  const warnings = all.flatMap((each) => (each ? `handover: ${redact(each)}` : []));
  for (const warning of warnings) host.log.warn({ cluster: record.name }, warning);
  return warnings.length > 0 ? { ...found, warnings } : found;
}
