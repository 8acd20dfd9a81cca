import { randomUUID } from 'node:crypto';
import { keptFleets, keptReports, type News, rollKey, type Update } from './news.ts';

/** News replaces any earlier news with the same key. */
function keyOf(news: News): string {
  switch (news.type) {
    case 'cluster':
      return `cluster ${news.cluster.name}`;
    case 'event':
      return `event ${news.cluster}`;
    case 'versions':
      return `versions ${news.list.distribution}`;
    case 'report':
      return `report ${rollKey(news.report)}`;
    case 'fleet':
      return `fleet ${news.fleet.id}`;
    default:
      return news.type;
  }
}

/** When the operation or the fleet roll has ended, if the news is its report. */
function endOf(news: News | undefined): string | undefined {
  if (news?.type === 'report') return news.report.doneAt;
  return news?.type === 'fleet' ? news.fleet.doneAt : undefined;
}

/** The latest news of each thing, in the order in which it came, so that any page can catch up. */
export class Journal {
  /** A cursor from another journal says nothing about this one. */
  readonly #id = randomUUID();
  readonly #entries = new Map<string, { number: number; news: News }>();
  #count = 0;

  add(news: News): void {
    const key = keyOf(news);
    // A report never changes, and a summary that was read before it may arrive after it.
    if (endOf(this.#entries.get(key)?.news)) return;
    this.#entries.delete(key);
    this.#entries.set(key, { number: ++this.#count, news });
    if (news.type === 'clusters')
      for (const [each, entry] of this.#entries)
        if (entry.news.type === 'cluster') this.#entries.delete(each);
    if (endOf(news)) this.#trim(news.type, news.type === 'report' ? keptReports : keptFleets);
  }

  since(cursor: string): Pick<Update, 'news' | 'cursor'> {
    const [id, number] = cursor.split('.');
    const seen = id === this.#id ? Number(number) : 0;
    return {
      news: [...this.#entries.values()].filter((each) => each.number > seen).map((each) => each.news),
      cursor: `${this.#id}.${this.#count}`,
    };
  }

  /** Drops the oldest report of that type, if there is one too many. */
  #trim(type: News['type'], kept: number): void {
    const ended = [...this.#entries].flatMap(([key, { news }]) => {
      const at = news.type === type && endOf(news);
      return at ? { key, at } : [];
    });
    if (ended.length > kept) this.#entries.delete(ended.reduce((a, b) => (b.at < a.at ? b : a)).key);
  }
}
