import type { Leftover } from '../../shared/contract/api.ts';
import type { FleetSummary } from '../../shared/contract/fleet.ts';
import type { Report } from '../../shared/contract/report.ts';
import type { ClusterStatus } from '../../shared/contract/status.ts';
import type { VersionList } from '../../shared/contract/version-list.ts';
import { keptReports, type News, type Outage, rollKey, type Update } from '../news.ts';

/** What the page knows. */
export class Model {
  /** Absent until the first list has come. */
  clusters: Map<string, ClusterStatus> | undefined;
  stored: Leftover[] = [];
  /** The hosts that have not said what they store. */
  silentHosts: string[] = [];
  /** By distribution. */
  readonly versions = new Map<string, VersionList>();
  /** Newest first. */
  reports: Report[] = [];
  hasReadReports = false;
  readonly fleets = new Map<string, FleetSummary>();
  /** Absent until the fleet rolls have been read, or refused to this login. */
  mayReadFleets: boolean | undefined;
  outage: Outage | undefined;
  /** Why the page needs a token, if it does. */
  lock: 'missing' | 'refused' | undefined;
  cursor = '';
  /** By cluster: a number that grows with each event and report. */
  readonly #changes = new Map<string, number>();
  #recoveries = 0;
  #clockOffsetMs = 0;

  /** By the server's clock. In an outage it stands still, as does all else on the page. */
  get now(): number {
    return this.outage?.since ?? Date.now() + this.#clockOffsetMs;
  }

  /** It grows whenever a timeline of that cluster may have changed. */
  revisionOf(cluster: string): number {
    return this.#recoveries + (this.#changes.get(cluster) ?? 0);
  }

  lose(why: string): void {
    this.outage = { why, since: this.now };
  }

  update({ news, cursor, now, outage }: Update): void {
    for (const each of news) this.#take(each);
    this.#addReports(news.flatMap((each) => (each.type === 'report' ? [each.report] : [])));
    if (this.outage && !outage) this.#recoveries++;
    this.outage = outage;
    this.cursor = cursor;
    this.#clockOffsetMs = now - Date.now();
  }

  #take(news: News): void {
    switch (news.type) {
      case 'clusters':
        this.clusters = new Map(news.clusters.map((each) => [each.name, each]));
        return;
      case 'cluster':
        this.clusters?.set(news.cluster.name, news.cluster);
        return;
      case 'stored':
        this.stored = news.stored;
        this.silentHosts = news.silent;
        return;
      case 'versions':
        this.versions.set(news.list.distribution, news.list);
        return;
      case 'event':
        this.#count(news.cluster);
        return;
      case 'report':
        this.#count(news.report.cluster);
        return;
      case 'fleet':
        this.fleets.set(news.fleet.id, news.fleet);
        return;
      case 'reportsRead':
        this.hasReadReports = true;
        return;
      case 'fleetsRead':
        this.mayReadFleets = news.isAllowed;
    }
  }

  #addReports(added: Report[]): void {
    if (added.length === 0) return;
    const byKey = new Map([...added.reverse(), ...this.reports].map((each) => [rollKey(each), each]));
    this.reports = [...byKey.values()].sort((a, b) => b.doneAt.localeCompare(a.doneAt)).slice(0, keptReports);
  }

  #count(cluster: string): void {
    this.#changes.set(cluster, (this.#changes.get(cluster) ?? 0) + 1);
  }
}
