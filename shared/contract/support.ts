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
