import { split } from '../../contract/flags.ts';

/** An undefined value leaves the flag out. */
export type Flags = Record<string, string | number | boolean | undefined>;

/** Baton's flags, less those that the user sets, and then the user's. */
export function commandLine(own: Flags, extra: string[] = []): string[] {
  const replaced = new Set(extra.map((flag) => split(flag).name));
  const kept = Object.entries(own).filter(([name, value]) => value !== undefined && !replaced.has(name));
  return [...kept.map(([name, value]) => `--${name}=${value}`), ...extra];
}
