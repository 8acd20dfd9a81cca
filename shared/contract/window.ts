import * as z from 'zod';
import { text } from './fields.ts';

const week = ['Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday', 'Sunday'];
const minuteMs = 60_000;
const dayMinutes = 24 * 60;
const weekMinutes = 7 * dayMinutes;
/** Every zone changes its offset at a whole quarter of an hour. */
const stepMs = 15 * minuteMs;
/** A weekly window that a change of the clocks skips comes again a week later. */
const horizonMs = 15 * dayMinutes * minuteMs;

const clocks = new Map<string, Intl.DateTimeFormat>();

function clockIn(timeZone: string): Intl.DateTimeFormat {
  const key = timeZone.toLowerCase();
  const clock =
    clocks.get(key) ??
    new Intl.DateTimeFormat('en-US', {
      timeZone,
      weekday: 'long',
      hour: 'numeric',
      minute: 'numeric',
      hourCycle: 'h23',
    });
  clocks.set(key, clock);
  return clock;
}

/** An abbreviation is refused: to Node, BST is Bangladesh, and EST has no summer time. */
function isZone(name: string): boolean {
  try {
    return /^(utc|\w+\/[\w/+-]+)$/i.test(name) && Boolean(clockIn(name));
  } catch {
    return false;
  }
}

const dayNumber = (name: string): number =>
  week.findIndex((day) => [day, day.slice(0, 3)].some((each) => each.toLowerCase() === name.toLowerCase()));

function minutesIn(time: string): number {
  const [hours, minutes] = time.split(':');
  return Number(hours) * 60 + Number(minutes);
}

const timeOfDay = text('a time of day such as 02:30', (value) =>
  /^(([01]?\d|2[0-3]):[0-5]\d|24:00)$/.test(value),
);

function lengthOf({ from, to }: { from: string; to: string }): number {
  const minutes = minutesIn(to) - minutesIn(from);
  return minutes < 0 ? minutes + dayMinutes : minutes;
}

const maintenanceWindow = z
  .strictObject({
    days: z
      .array(text('a day such as Sat', (value) => dayNumber(value) >= 0))
      .min(1, { error: 'the window never opens: name a day, or leave this out for every day' })
      .max(7)
      .optional()
      .describe('The days on which the window begins. Without them, it begins every day.'),
    from: timeOfDay.describe('When the window opens, by the clocks of its time zone.'),
    to: timeOfDay.describe(
      'When the window closes. A time before `from` is on the next day. For a whole day, write `00:00` to `24:00`.',
    ),
    timeZone: text('a time zone such as Europe/Berlin or UTC', isZone).describe(
      'The zone whose clocks count. An abbreviation such as `EST` is refused, because it is ambiguous.',
    ),
  })
  .refine((window) => lengthOf(window) !== 0, {
    error: 'the window never opens, since it ends as it begins: for a whole day, write 00:00 to 24:00',
  });
export type MaintenanceWindow = z.infer<typeof maintenanceWindow>;

export const maintenanceWindows = z
  .array(maintenanceWindow)
  .min(1, { error: 'no window ever opens: add one, or leave this out to roll at any time' })
  .max(20);

/** By the wall clock: 0 if the window is open, and else the minutes until it next begins. */
function minutesUntil(window: MaintenanceWindow, at: number): number {
  const parts = Object.fromEntries(
    clockIn(window.timeZone)
      .formatToParts(at)
      .map(({ type, value }) => [type, value]),
  );
  const now = dayNumber(parts.weekday ?? '') * dayMinutes + minutesIn(`${parts.hour}:${parts.minute}`);
  const waits = (window.days ?? week).map((day) => {
    const start = dayNumber(day) * dayMinutes + minutesIn(window.from);
    const since = (now - start + weekMinutes) % weekMinutes;
    return since < lengthOf(window) ? 0 : weekMinutes - since;
  });
  return Math.min(...waits);
}

export function isOpen(windows: MaintenanceWindow[] | undefined, now: number): boolean {
  return windows?.some((window) => minutesUntil(window, now) === 0) ?? true;
}

function opening(window: MaintenanceWindow, now: number, latest: number): number {
  for (let at = now; at < latest; ) {
    const minutes = minutesUntil(window, at);
    if (minutes === 0) return at;
    at = Math.min(at - (at % minuteMs) + minutes * minuteMs, at - (at % stepMs) + stepMs);
  }
  return latest;
}

/**
 * The first instant from `now` on at which a window is open. One is open whenever its zone's clocks
 * show a time within it, so a skipped hour shortens it and a repeated one comes twice.
 */
export function nextOpening(windows: MaintenanceWindow[] | undefined, now: number): number {
  return windows?.reduce((latest, window) => opening(window, now, latest), now + horizonMs) ?? now;
}
