import type { Client, RollOptions } from '../../shared/client/client.ts';
import { factsOf } from '../../shared/client/report-facts.ts';
import { abortUndidNothing, nounFor, outlivedAbort } from '../../shared/client/standing.ts';
import type { RollEvent } from '../../shared/contract/event.ts';
import type { Report } from '../../shared/contract/report.ts';
import { interruptions } from '../../shared/system/caller.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { isLive, LiveSteps } from './live-steps.ts';
import { progress, table } from './output.ts';

export function describeEvent({ phase, reason }: Pick<RollEvent, 'phase' | 'reason'>): string {
  return reason ? `${phase}: ${reason}` : phase;
}

export function describeReport(report: Report): string {
  const facts = factsOf(report).map(([label, value]) => [`  ${label}`, value]);
  const outcome = outlivedAbort(report)
    ? `${report.outcome}, and ${abortUndidNothing(report)}`
    : report.outcome;
  return `${nounFor(report.action)} ${report.id} of ${report.cluster}: ${outcome}\n${table(facts)}`.trimEnd();
}

/** Shows a roll's phases as they come, and returns its report. */
export async function followRoll(
  client: Client,
  cluster: string,
  id: string,
  { signal, onEvent }: RollOptions,
): Promise<Report> {
  const live = isLive(process.stderr) ? new LiveSteps(process.stderr) : undefined;
  let start: number | undefined;
  const show = (event: RollEvent): void => {
    const at = Date.parse(event.at);
    start ??= at;
    if (live) live.begin(describeEvent(event), at);
    else progress(`${((at - start) / 1000).toFixed(1).padStart(6)}s  ${describeEvent(event)}`);
    onEvent?.(event);
  };
  let report: Report | undefined;
  try {
    report = await client.follow(cluster, id, show, signal);
    return report;
  } finally {
    live?.end(report && Date.parse(report.doneAt));
  }
}

/** Follows a roll that outlives this command: Ctrl-C ends only the wait, and the error says so. */
export async function followUntilInterrupted(
  client: Client,
  cluster: string,
  id: string,
  { signal, onEvent, calledOff }: RollOptions & { calledOff?: boolean } = {},
): Promise<Report> {
  const interrupted = new AbortController();
  const follow = `follow it with \`baton roll ${cluster} --id ${id}\``;
  const advice = calledOff
    ? `the abort goes on: ${follow}`
    : `the roll goes on: ${follow}, or call it off with \`baton abort ${cluster}\``;
  const interrupt = (): void => interrupted.abort(new BatonError('Cancelled', advice));
  for (const name of interruptions) process.on(name, interrupt);
  try {
    return await followRoll(client, cluster, id, {
      onEvent,
      signal: AbortSignal.any([interrupted.signal, ...(signal ? [signal] : [])]),
    });
  } finally {
    for (const name of interruptions) process.off(name, interrupt);
  }
}
