import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { quote } from '../../../shared/contract/fields.ts';
import {
  type FleetRequest,
  mostClusters,
  parseSelector,
  parseTarget,
  type Target,
} from '../../../shared/contract/fleet.ts';
import { compareVersions, minorOf, minorsBetween } from '../../../shared/contract/version.ts';
import { firstItems } from '../../../shared/contract/words.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import type { Member } from './state.ts';
import { waveAt } from './waves.ts';

export interface Candidate {
  host: string;
  spec: ClusterSpec;
  createdAt?: string;
}

export function matches(selector: string, labels: Record<string, string> = {}): boolean {
  return (parseSelector(selector) ?? []).every(
    ({ key, value, negated }) =>
      negated !== (Object.hasOwn(labels, key) && labels[key] === (value ?? labels[key])),
  );
}

/** The target named for its minor; else one of that minor, the nearest above, or the nearest below. */
function targetFor({ distribution, custom, version }: ClusterSpec, targets: Target[]): string | undefined {
  const own = targets.filter((each) => each.distribution === (custom ?? distribution));
  const general = own
    .filter(({ minor }) => !minor)
    .map((each) => each.version)
    .sort(compareVersions);
  return (
    own.find(({ minor }) => minor === minorOf(version))?.version ??
    general.find((each) => minorsBetween(version, each) >= 0) ??
    general.at(-1)
  );
}

function obstacle(
  { name, version, custom, distribution }: ClusterSpec,
  target: string | undefined,
  allowMinor: boolean,
): string | undefined {
  if (!target) return `${name} runs ${custom ?? distribution} ${version}, and no --to is for that`;
  const step = minorsBetween(version, target);
  if (step > 1) return `${name} runs ${version}, and ${target} skips a minor`;
  return step === 1 && !allowMinor
    ? `${name} runs ${version}, and ${target} is another minor: pass --allow-minor, or a --to for ${minorOf(version)}`
    : undefined;
}

function parseTargets(to: string[]): Target[] {
  const targets = to.flatMap((each) => parseTarget(each) ?? []);
  const keyOf = ({ distribution, minor, version }: Target): string =>
    `${distribution} ${minor ? `${minor}=` : minorOf(version)}`;
  const rival = targets.find((one) =>
    targets.some((other) => keyOf(other) === keyOf(one) && other.version !== one.version),
  );
  if (rival)
    throw new BatonError(
      'BadRequest',
      `to: there are two versions for ${rival.distribution} ${rival.minor ?? minorOf(rival.version)}`,
    );
  return targets;
}

/** The clusters that a request selects, each with its target and its wave. It throws if any cannot be placed. */
export function select(request: FleetRequest, candidates: Candidate[]): Member[] {
  const { selector, allowMinor } = request;
  const targets = parseTargets(request.to);
  const chosen = candidates
    .filter(({ spec }) => matches(selector, spec.labels))
    .sort((a, b) => a.spec.name.localeCompare(b.spec.name, 'en', { numeric: true }));
  if (chosen.length === 0)
    throw new BatonError('UnknownCluster', `the selector ${quote(selector)} matches no running cluster`);
  if (chosen.length > mostClusters)
    throw new BatonError(
      'BadRequest',
      `the selector matches ${chosen.length} clusters, and a fleet may have ${mostClusters}`,
    );
  const obstacles = chosen.flatMap(({ spec }) => obstacle(spec, targetFor(spec, targets), allowMinor) ?? []);
  if (obstacles.length > 0)
    throw new BatonError('VersionSkew', `nothing was rolled: ${firstItems(obstacles, 10).join('; ')}`);

  let place = 0;
  return chosen.map(({ host, spec }): Member => {
    const toVersion = targetFor(spec, targets) ?? spec.version;
    const member = { cluster: spec.name, host, fromVersion: spec.version, toVersion };
    if (compareVersions(toVersion, spec.version) <= 0) return { ...member, state: 'skipped' };
    return { ...member, state: 'fetching', wave: waveAt(place++, request) };
  });
}
