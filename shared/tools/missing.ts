import { compareVersions, parseVersion, tryParseVersion } from '../contract/version.ts';
import type { Job } from './job.ts';

const sentence = new Intl.ListFormat('en-GB');

/** The two releases before `asked` and the two after it, oldest first. `asked` may be a bare major. */
function nearestVersions(asked: string, known: string[]): string[] {
  const tag = tryParseVersion(asked) ? asked : `v${asked}.0.0`;
  const releases = [...new Set(known)]
    .filter((version) => tryParseVersion(version) && !parseVersion(version).prerelease)
    .sort(compareVersions);
  return [
    ...releases.filter((version) => compareVersions(version, tag) < 0).slice(-2),
    ...releases.filter((version) => compareVersions(version, tag) > 0).slice(0, 2),
  ];
}

/** A source has answered, and lacks the version. A source that cannot be reached never gives this error. */
export class NoSuchVersion extends Error {
  constructor({ name, version = '' }: Pick<Job, 'name' | 'version'>, where: string, known: string[]) {
    const nearest = nearestVersions(version, known);
    const advice =
      nearest.length === 0
        ? 'Check the version'
        : `The nearest ${nearest.length > 1 ? 'versions are' : 'version is'} ${sentence.format(nearest)}`;
    super(`${name} ${version} does not exist ${where}. ${advice}`);
  }
}
