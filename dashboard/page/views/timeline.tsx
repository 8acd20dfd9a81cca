import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { RollEvent } from '../../../shared/contract/event.ts';
import type { Timeline } from '../../news.ts';
import { fetchTimeline } from '../connection.ts';
import type { Model } from '../model.ts';
import { span } from '../time.ts';
import { Prose, wordsOf } from '../words.tsx';

interface Stretch {
  phase: string;
  from: number;
  until: number;
  reasons: string[];
}

/** One stretch for each stay in a phase. */
function stretchesOf(events: RollEvent[], end: number): Stretch[] {
  const stretches: Stretch[] = [];
  for (const { phase, at, reason } of events) {
    let last = stretches.at(-1);
    if (last?.phase !== phase) {
      if (last) last.until = Date.parse(at);
      last = { phase, from: Date.parse(at), until: end, reasons: [] };
      stretches.push(last);
    }
    if (reason) last.reasons.push(reason);
  }
  return stretches.filter(({ phase }) => phase !== 'done');
}

/** A roll's events and report, read again whenever its cluster has news. */
export function useTimeline(model: Model, cluster: string, id: string): Timeline | Error | undefined {
  const [timeline, setTimeline] = useState<Timeline | Error>();
  const revision = model.revisionOf(cluster);
  useEffect(() => {
    const outdated = new AbortController();
    fetchTimeline(cluster, id, outdated.signal).then(
      setTimeline,
      (error) => outdated.signal.aborted || setTimeline((known) => known ?? error),
    );
    return () => outdated.abort();
  }, [cluster, id, revision]);
  return timeline;
}

export function Phases({
  timeline: { events, report },
  now,
}: {
  timeline: Timeline;
  now: number;
}): VNode | null {
  const end = report ? Date.parse(report.doneAt) : now;
  const stretches = stretchesOf(events, end);
  const start = stretches[0]?.from;
  if (start === undefined) return null;
  const share = (ms: number): string => `${(100 * ms) / Math.max(1, end - start)}%`;
  return (
    <ol class="phases" aria-label="Phases">
      {stretches.map(({ phase, from, until, reasons }, at) => (
        <li key={from + phase} aria-current={!report && at === stretches.length - 1 ? 'step' : undefined}>
          <strong>{wordsOf(phase)}</strong>
          <div class="bar">
            <div
              style={{ marginLeft: `min(${share(from - start)}, 100% - 3px)`, width: share(until - from) }}
            />
          </div>
          <span class="span">{span(until - from)}</span>
          {reasons.length > 0 && (
            <p class="quiet">
              <Prose text={reasons.slice(-5).join(' · ')} />
            </p>
          )}
        </li>
      ))}
    </ol>
  );
}
