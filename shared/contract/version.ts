import { BatonError } from '../system/errors.ts';

export interface Version {
  major: number;
  minor: number;
  patch: number;
  /** `rc.1` in `v1.34.0-rc.1`. */
  prerelease?: string;
  /** `k3s2` in `v1.21.2+k3s2`. Unlike in semver it takes part in the order. */
  build?: string;
}

// k3s's image tags spell `+k3s1` as `-k3s1`, and its download links as `%2Bk3s1`.
const k3sSuffix = /(?:-|%2b)(k3s\d+)$/;
const syntax =
  /^v?(\d{1,6})\.(\d{1,6})\.(\d{1,6})(?:-([0-9a-z][0-9a-z.-]{0,39}))?(?:\+([0-9a-z][0-9a-z.-]{0,39}))?$/;

export function tryParseVersion(text: string): Version | undefined {
  const match = syntax.exec(text.trim().toLowerCase().replace(k3sSuffix, '+$1'));
  if (!match) return undefined;
  const [, major, minor, patch, prerelease, build] = match;
  return { major: Number(major), minor: Number(minor), patch: Number(patch), prerelease, build };
}

export function parseVersion(text: string): Version {
  const version = tryParseVersion(text);
  if (!version) throw new BatonError('BadRequest', `expected a version such as v1.37.3, got "${text}"`);
  return version;
}

/** The version as its release is tagged. */
export function tagOf({ major, minor, patch, prerelease, build }: Version): string {
  return `v${major}.${minor}.${patch}${prerelease ? `-${prerelease}` : ''}${build ? `+${build}` : ''}`;
}

/** The first version in what a program prints for `--version`, as a tag. */
export function versionIn(output: string): string | undefined {
  const version = output
    .split(/[\s,]+/)
    .map(tryParseVersion)
    .find((found) => found !== undefined);
  return version && tagOf(version);
}

const byNumber = (a: string, b: string): number => a.localeCompare(b, 'en', { numeric: true });

function comparePrereleases(a: string | undefined, b: string | undefined): number {
  if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
  return byNumber(a, b);
}

/** Negative if `left` is the older version. */
export function compareVersions(left: string, right: string): number {
  const [a, b] = [parseVersion(left), parseVersion(right)];
  return (
    a.major - b.major ||
    a.minor - b.minor ||
    a.patch - b.patch ||
    comparePrereleases(a.prerelease, b.prerelease) ||
    byNumber(a.build ?? '', b.build ?? '')
  );
}

/** `1.34` for `v1.34.3`. */
export function minorOf(version: string): string {
  const { major, minor } = parseVersion(version);
  return `${major}.${minor}`;
}

/** How many minors `to` is above `from`. */
export function minorsBetween(from: string, to: string): number {
  return parseVersion(to).minor - parseVersion(from).minor;
}

/** Reads a minor that stands alone, such as `1.36` or `v1.36`. */
export function tryParseMinor(text: string): string | undefined {
  const [, major, minor] = /^v?(\d{1,6})\.(\d{1,6})$/i.exec(text.trim()) ?? [];
  return minor && `${Number(major)}.${Number(minor)}`;
}

export const isMinor = (text: string): boolean => tryParseMinor(text) !== undefined;

/** The minor's first release. For a whole version, the version itself. */
export const earliestOf = (asked: string): string => (isMinor(asked) ? `v${tryParseMinor(asked)}.0` : asked);

/** Whether a version is the one that was asked for, or a patch of the minor that was. */
export function fits(version: string, asked: string): boolean {
  return (isMinor(asked) ? minorOf(version) : version) === asked;
}
