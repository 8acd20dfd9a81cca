import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { Target } from '../../../shared/contract/operation.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { compareVersions, minorsBetween, parseVersion } from '../../../shared/contract/version.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { resolveVersion } from '../../../shared/host/versions.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { listTools } from '../../../shared/tools/index.ts';
import type { Cluster } from '../lifecycle/cluster.ts';

/** The versions that a request goes through, one for each minor, and last its own. */
export async function versionsTo(
  host: Host,
  serving: ClusterSpec,
  version: string,
  { acrossMinors, via }: Target,
): Promise<string[]> {
  const { major, minor } = parseVersion(serving.version);
  const stray = via?.find((each) => minorsBetween(each, version) < 1);
  if (stray) throw new BatonError('BadRequest', `via: ${stray} is not on the way to ${version}`);
  if (!(acrossMinors || via) || parseVersion(version).major !== major) return [version];

  const between: string[] = [];
  for (let next = minor + 1; next < parseVersion(version).minor; next++) {
    const isNext = (each: string): boolean => each.startsWith(`v${major}.${next}.`);
    const atHand = async (): Promise<string[]> =>
      (await listTools(host.tools))
        .filter(({ name }) => name === serving.distribution)
        .map((tool) => tool.version);
    const found = via?.find(isNext) ?? (await atHand()).filter(isNext).sort(compareVersions).at(-1);
    if (!found)
      throw new BatonError(
        'ProgramUnavailable',
        `the way to ${version} leads through ${major}.${next}, and the host has no such version: name one with --via`,
      );
    between.push(found);
  }
  return [...between, version];
}

/** The target, with the newest patch in place of each minor that it names. */
export async function withPatches(
  { host, record }: Cluster,
  target: Target,
  { note }: CallContext,
): Promise<Target> {
  const resolve = (asked: string): Promise<string> => resolveVersion(host, slotOf(record).spec, asked, note);
  const [version, via] = await Promise.all([
    target.version && resolve(target.version),
    target.via && Promise.all(target.via.map(resolve)),
  ]);
  return { ...target, version, via };
}
