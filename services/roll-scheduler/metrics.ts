import { Counter, Histogram } from 'prom-client';
import type { Entry } from '../../shared/bus/bucket.ts';
import type { Phase } from '../../shared/contract/event.ts';
import { type Outcome, outcome } from '../../shared/contract/report.ts';
import { serveMetrics } from '../../shared/service/metrics.ts';
import type { ServiceContext } from '../../shared/service/service.ts';
import { within } from '../../shared/system/time.ts';
import type { Channel } from './channel/state.ts';

const lookMs = 3000;

/** What this scheduler has done since it started. The sum over all schedulers is the whole. */
export class Meter {
  /** Each queue that is not empty. It is set once NATS is there. */
  queueDepths: (() => Promise<[cluster: string, depth: number][]>) | undefined;
  channels: (() => Promise<Map<string, Entry<Channel>>>) | undefined;
  readonly #rolls = new Counter({
    name: 'baton_rolls_total',
    help: 'Reports stored, by outcome.',
    labelNames: ['outcome'],
    registers: [],
  });
  readonly #phases = new Histogram({
    name: 'baton_roll_phase_seconds',
    help: 'How long rolls stayed in each phase.',
    labelNames: ['phase'],
    buckets: [0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800, 7200],
    registers: [],
  });

  constructor(context: ServiceContext) {
    // A series that first appears at 1 shows no increase.
    for (const each of outcome.options) this.#rolls.inc({ outcome: each }, 0);
    serveMetrics(context, async (scrape) => {
      scrape.registry.registerMetric(this.#rolls);
      scrape.registry.registerMetric(this.#phases);
      const depth = scrape.gauge(
        'baton_queue_depth',
        'Operations under way or queued. Absent with none.',
        'cluster',
      );
      const halted = scrape.gauge('baton_channel_halted', '1 while a channel has halted.', 'channel');
      if (!this.queueDepths || !this.channels || !context.isReady?.()) return;
      for (const [channel, { value }] of (await within(
        this.channels().catch(() => undefined),
        lookMs,
      )) ?? [])
        halted.set({ channel }, Number(value?.halt !== undefined));
      for (const [cluster, rolls] of (await within(
        this.queueDepths().catch(() => []),
        lookMs,
      )) ?? [])
        depth.set({ cluster }, rolls);
    });
  }

  reported(outcome: Outcome): void {
    this.#rolls.inc({ outcome });
  }

  /** For one roll: a function to tell of its phase as often as that may have changed. */
  phaseTimer(): (phase: Phase) => void {
    let present: { phase: Phase; stop: () => void } | undefined;
    return (phase) => {
      if (phase === present?.phase) return;
      present?.stop();
      present = { phase, stop: this.#phases.startTimer({ phase }) };
    };
  }
}
