// The small pieces that several views use.
import { type ComponentChildren, Fragment, type VNode } from 'preact';
import { outlivedAbort } from '../../shared/client/standing.ts';
import type { Report } from '../../shared/contract/report.ts';
import { counted } from '../../shared/contract/words.ts';
import { expiryWarningDays } from './concerns.ts';
import type { Model } from './model.ts';
import { filterOf, withFilter } from './routes.ts';
import { ago, daysUntil, moment } from './time.ts';
import { Prose, wordsOf } from './words.tsx';

export type Tone = 'good' | 'busy' | 'warn' | 'bad' | 'plain';

const tones = new Map<string, Tone>([
  ['succeeded', 'good'],
  ['failed', 'bad'],
  ['halted', 'bad'],
  ...['aborted', 'aborting', 'rolledBack', 'refused', 'partial', 'cancelled', 'paused'].map(
    (word): [string, Tone] => [word, 'warn'],
  ),
  ...['pending', 'skipped', 'notRolled'].map((word): [string, Tone] => [word, 'plain']),
]);

/** A state in words, with a colour that only repeats them. */
export function Badge({ text, tone = tones.get(text) ?? 'busy' }: { text: string; tone?: Tone }): VNode {
  return <span class={`badge ${tone}`}>{wordsOf(text)}</span>;
}

export function Outcome({ report }: { report: Report }): VNode {
  return outlivedAbort(report) ? (
    <Badge text="succeeded, not undone" tone="warn" />
  ) : (
    <Badge text={report.outcome} />
  );
}

export function Problem({ text }: { text: string }): VNode {
  return (
    <p class="problem">
      <Prose text={text} />
    </p>
  );
}

/** Stands in for a list that has not been read, which must not pass for an empty one. */
export function Unread({ model, what }: { model: Model; what: string }): VNode {
  return <p class="quiet">{model.outage ? `Unknown: ${what} cannot be read now.` : `Reading ${what}…`}</p>;
}

/** A link in a table, whose text may be too long for its column. */
export function Name({ href, text }: { href: string; text: string }): VNode {
  return (
    <a class="name" href={href} title={text}>
      {text}
    </a>
  );
}

/** Only `login` says who asked. A request can put any name into `requestedBy`. */
export function Author({
  of: { login, requestedBy },
}: {
  of: { login?: string; requestedBy?: string };
}): VNode {
  return (
    <>
      {login ?? 'unknown'} {requestedBy && <span class="note">(note: {requestedBy})</span>}
    </>
  );
}

export function Ago({ at, now }: { at: string; now: number }): VNode {
  return (
    <time dateTime={at} title={moment(at)}>
      {ago(at, now)}
    </time>
  );
}

export function Expiry({ at, now }: { at: string | undefined; now: number }): VNode {
  if (!at) return <span>unknown</span>;
  const days = daysUntil(at, now);
  const text = days < 0 ? 'expired' : `${counted(days, 'day')} left`;
  return (
    <time dateTime={at} title={moment(at)}>
      {days < expiryWarningDays ? <Badge text={text} tone={days < 7 ? 'bad' : 'warn'} /> : text}
    </time>
  );
}

/** The field of a filter. With `choices` it is a list, and otherwise it takes any text. */
export function Filter({ name, label, choices }: { name: string; label: string; choices?: string[] }): VNode {
  const value = filterOf(name);
  const onInput = ({ target }: Event): void =>
    location.replace(withFilter(name, (target as HTMLInputElement).value));
  const id = `filter-${name}`;
  return (
    <div class="filter">
      <label for={id}>{label}</label>
      {choices ? (
        <select id={id} value={value} onInput={onInput}>
          {[...new Set(['', ...choices, value])].sort().map((each) => (
            <option key={each} value={each}>
              {each || 'all'}
            </option>
          ))}
        </select>
      ) : (
        <input id={id} type="search" value={value} onInput={onInput} />
      )}
    </div>
  );
}

/** Whether each word of the filter `find` is in one of the texts. */
export function isFound(texts: (string | undefined)[]): boolean {
  const whole = texts.join(' ').toLowerCase();
  return filterOf('find')
    .toLowerCase()
    .split(/\s+/)
    .every((word) => whole.includes(word));
}

export interface Row {
  key: string;
  cells: ComponentChildren[];
}

/** On a narrow screen each row becomes a card, whose cells carry their column's name. */
export function Table({ label, columns, rows }: { label: string; columns: string[]; rows: Row[] }): VNode {
  return (
    <table aria-label={label}>
      <thead>
        <tr>
          {columns.map((name) => (
            <th key={name} scope="col">
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(({ key, cells }) => (
          <tr key={key}>
            {columns.map((name, at) => (
              <td key={name} data-label={name}>
                <div>{cells[at]}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function Facts({ facts }: { facts: [label: string, value: ComponentChildren][] }): VNode {
  return (
    <dl>
      {facts
        .filter(([, value]) => value)
        .map(([label, value], at) => (
          <Fragment key={at}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}
