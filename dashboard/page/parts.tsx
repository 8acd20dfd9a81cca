// The small pieces that several views use.
import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { outlivedAbort } from '../../shared/client/standing.ts';
import type { Report } from '../../shared/contract/report.ts';
import type { Advice } from './advice.ts';
import { daysUntil, moment } from './time.ts';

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
  return <span class={`badge ${tone}`}>{text}</span>;
}

export function Outcome({ report }: { report: Report }): VNode {
  return outlivedAbort(report) ? (
    <Badge text="succeeded, not undone" tone="warn" />
  ) : (
    <Badge text={report.outcome} />
  );
}

export function Expiry({ at, now }: { at: string | undefined; now: number }): VNode {
  if (!at) return <span>unknown</span>;
  const days = daysUntil(at, now);
  const text = days < 0 ? 'expired' : `${days} ${days === 1 ? 'day' : 'days'} left`;
  return (
    <time dateTime={at} title={moment(at)}>
      {days < 30 ? <Badge text={text} tone={days < 7 ? 'bad' : 'warn'} /> : text}
    </time>
  );
}

/** On a narrow screen each row becomes a card, whose cells carry their column's name. */
export function Table({
  columns,
  rows,
}: {
  columns: string[];
  rows: { key: string; cells: ComponentChildren[] }[];
}): VNode {
  return (
    <table>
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
        .flatMap(([label, value]) => [<dt key={label}>{label}</dt>, <dd key={`${label}:`}>{value}</dd>])}
    </dl>
  );
}

function CommandLine({ to, command }: Advice): VNode {
  const [copied, setCopied] = useState(false);
  const copy = (): Promise<void> =>
    navigator.clipboard.writeText(command).then(
      () => setCopied(true),
      () => {},
    );
  return (
    <li>
      <span>{to}</span>
      <code>{command}</code>
      {navigator.clipboard && (
        <button
          type="button"
          aria-label={`${copied ? 'Copied' : 'Copy'} ${command}`}
          onClick={copy}
          onBlur={() => setCopied(false)}
        >
          {copied ? 'Copied' : 'Copy'}
        </button>
      )}
    </li>
  );
}

export function Commands({ advice }: { advice: Advice[] }): VNode | null {
  if (advice.length === 0) return null;
  return (
    <ul class="commands" aria-label="Commands for the next step">
      {advice.map((each) => (
        <CommandLine key={each.command} {...each} />
      ))}
    </ul>
  );
}
