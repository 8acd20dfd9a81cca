import { compareVersions, minorOf } from './version.ts';

/**
 * The minors of Kubernetes that Baton has been tested with, oldest first: the patch that was tested,
 * and the last day of upstream's support. Every earlier minor is out of support.
 */
export const testedReleases = [
  { version: 'v1.32.3', supportedUntil: '2026-02-28' },
  { version: 'v1.33.4', supportedUntil: '2026-06-28' },
  { version: 'v1.34.3', supportedUntil: '2026-10-27' },
  { version: 'v1.35.12', supportedUntil: '2027-02-28' },
  { version: 'v1.36.8', supportedUntil: '2027-06-28' },
  { version: 'v1.37.3', supportedUntil: '2027-10-28' },
] as const;

export const testedVersions: string[] = testedReleases.map(({ version }) => version);

export const newestTested: string = testedVersions.reduce((_, next) => next);

export interface Support {
  /** Whether upstream still makes patches. It is absent for a minor that is newer than this Baton. */
  supported?: boolean;
  /** The last day of support, where this Baton knows it. */
  supportedUntil?: string;
}

/** Upstream's support for the minor of a version of Kubernetes or k3s. `now` is in milliseconds since the epoch. */
export function supportOf(version: string, now: number): Support {
  const { supportedUntil } = testedReleases.find((each) => minorOf(each.version) === minorOf(version)) ?? {};
  if (supportedUntil)
    return { supported: new Date(now).toISOString().slice(0, 10) <= supportedUntil, supportedUntil };
  return compareVersions(version, newestTested) < 0 ? { supported: false } : {};
}
