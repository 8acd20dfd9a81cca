const dayMs = 24 * 3.6e6;

export function span(ms: number): string {
  const seconds = Math.max(0, ms) / 1000;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

export function ago(time: string, now: number): string {
  const minutes = Math.floor((now - Date.parse(time)) / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60
    ? `${Math.floor(minutes / 60)} h ago`
    : `${Math.floor(minutes / 60 / 24)} days ago`;
}

export const daysUntil = (time: string, now: number): number => Math.floor((Date.parse(time) - now) / dayMs);

const date = { year: 'numeric', month: 'short', day: 'numeric' } as const;
const days = new Intl.DateTimeFormat(undefined, { ...date, timeZone: 'UTC' });
const moments = new Intl.DateTimeFormat(undefined, {
  ...date,
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  hourCycle: 'h23',
  timeZoneName: 'short',
});

/** In the viewer's own zone, which it names. */
export function moment(time: string | number): string {
  const parsed = new Date(time);
  return Number.isNaN(parsed.getTime()) ? String(time) : moments.format(parsed);
}

/** A day such as `2027-02-28` is the same day in every zone. */
export const day = (text: string): string => days.format(new Date(text));
