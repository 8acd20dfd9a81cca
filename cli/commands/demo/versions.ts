import { testedVersions } from '../../../shared/contract/support.ts';
import {
  compareVersions,
  minorsBetween,
  parseVersion,
  tryParseVersion,
} from '../../../shared/contract/version.ts';
import { BatonError } from '../../../shared/system/errors.ts';

export interface DemoVersions {
  from: string;
  to: string;
}

/** The newest two consecutive minors that `known` has, or that it adds to the versions asked for. */
export function newestPair(known: string[], asked: Partial<DemoVersions>): DemoVersions | undefined {
  if (asked.from && asked.to) return { from: asked.from, to: asked.to };
  const releases = known
    .filter((version) => tryParseVersion(version) && !parseVersion(version).prerelease)
    .sort((a, b) => compareVersions(b, a));
  const pairs = (asked.to ? [asked.to] : releases).flatMap((to) =>
    (asked.from ? [asked.from] : releases).map((from) => ({ from, to })),
  );
  return pairs.find(({ from, to }) => minorsBetween(from, to) === 1);
}

/** The pair to use when only a download or a build can give it. */
export function testedPair(asked: Partial<DemoVersions>): DemoVersions {
  const pair = newestPair(testedVersions, asked);
  if (pair) return pair;
  const [given, missing] = asked.from ? [`after ${asked.from}`, '--to'] : [`before ${asked.to}`, '--from'];
  throw new BatonError(
    'BadRequest',
    `the demo knows no version of the minor ${given}: name one with ${missing}`,
  );
}

/** Refuses a pair that no roll would take, before anything is fetched. */
export function checkPair({ from, to }: Partial<DemoVersions>): void {
  if (from && to && ![0, 1].includes(minorsBetween(from, to)))
    throw new BatonError(
      'BadRequest',
      `the demo cannot roll from ${from} to ${to}: --to must be of the same minor as --from, or of the next`,
    );
}
