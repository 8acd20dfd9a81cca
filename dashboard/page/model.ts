import type { Leftover } from '../../shared/contract/api.ts';
import type { FleetSummary } from '../../shared/contract/fleet.ts';
import type { Report } from '../../shared/contract/report.ts';
import type { ClusterStatus } from '../../shared/contract/status.ts';
import { keptReports, type News } from '../news.ts';

export const rollKey = ({ cluster, id }: { cluster: string; id: string }): string => `${cluster}/${id}`;

/** What the page knows. */
export class Model {
  /** Absent until the first list has come. */
  clusters: Map<string, ClusterStatus> | undefined;
  stored: Leftover[] = [];
  /** By `rollKey`, oldest first. */
  readonly reports = new Map<string, Report>();
  readonly fleets = new Map<string, FleetSummary>();
  /** Why what is shown may be out of date, and since when. */
  stale: { why: string; since: number } | undefined;
  needsToken = false;
  /** By cluster: a number that grows with each event and report, and with each new feed. */
  readonly #changes = new Map<string, number>();
  #feeds = 0;
  #clockOffsetMs = 0;

  /** By the server's clock. */
  get now(): number {
    return Date.now() + this.#clockOffsetMs;
  }

  revisionOf(cluster: string): number {
    return this.#feeds + (this.#changes.get(cluster) ?? 0);
  }

  lose(why: string): void {
    this.stale = { why, since: this.stale?.since ?? this.now };
  }

  take(news: News): void {
    switch (news.type) {
      case 'clusters':
        this.clusters = new Map(news.clusters.map((each) => [each.name, each]));
        return;
      case 'cluster':
        this.clusters?.set(news.cluster.name, news.cluster);
        return;
      case 'stored':
        this.stored = news.stored;
        return;
      case 'event':
        this.#count(news.event.cluster);
        return;
      case 'report':
        this.reports.set(rollKey(news.report), news.report);
        for (const key of this.reports.keys()) {
          if (this.reports.size <= keptReports) break;
          this.reports.delete(key);
        }
        this.#count(news.report.cluster);
        return;
      case 'fleet':
        // A summary that was read before the fleet roll ended may arrive after its report.
        if (!this.fleets.get(news.fleet.id)?.outcome) this.fleets.set(news.fleet.id, news.fleet);
        return;
      case 'pulse':
        this.#clockOffsetMs = news.now - Date.now();
        if (news.problem) this.lose(news.problem);
        else if (this.stale) {
          this.stale = undefined;
          this.#feeds++;
        }
    }
  }

  #count(cluster: string): void {
    this.#changes.set(cluster, (this.#changes.get(cluster) ?? 0) + 1);
  }
}
