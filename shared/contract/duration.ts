const unitMs: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: 1e3,
  m: 6e4,
  h: 3.6e6,
};
const term = /(\d+(?:\.\d*)?|\.\d+)(ns|us|\u00b5s|\u03bcs|ms|s|m|h)/gy;

/** Timers overflow at 24 days. */
export const longestDurationMs = 14 * 24 * 3.6e6;

/** Milliseconds, from a duration as Go writes it (`90s`, `1h30m`). Negative ones have no use here. */
export function tryParseDuration(text: string): number | undefined {
  if (text === '0') return 0;
  let total = 0;
  let length = 0;
  for (const [whole, amount, unit = ''] of text.matchAll(term)) {
    total += Number(amount) * (unitMs[unit] ?? 0);
    length += whole.length;
  }
  return length > 0 && length === text.length ? Math.round(total) : undefined;
}

/** For a duration that a schema has already accepted. */
export function durationMs(text: string): number {
  const ms = tryParseDuration(text);
  if (ms === undefined) throw new RangeError(`"${text}" is not a duration`);
  return ms;
}

export function formatDuration(ms: number): string {
  if (ms > 0 && ms < 1000) return `${ms}ms`;
  const [hours, minutes, seconds] = [Math.floor(ms / 3.6e6), Math.floor(ms / 6e4) % 60, (ms % 6e4) / 1000];
  return `${hours ? `${hours}h` : ''}${minutes ? `${minutes}m` : ''}${seconds ? `${seconds}s` : ''}` || '0s';
}
