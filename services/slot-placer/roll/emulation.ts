import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { emulatedVersion } from '../../../shared/contract/flags.ts';
import type { RollRequest } from '../../../shared/contract/request.ts';
import { minorOf, minorsBetween } from '../../../shared/contract/version.ts';
import type { SlotConfig } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';

// A reversible upgrade runs the new programs with flags that make them behave, and store, as the old minor.

const components = ['apiserver', 'controllerManager', 'scheduler'] as const;
/** The first that has the flag. */
const earliest = 'v1.32.0';

const flagFor = (minor: string): string => `--emulated-version=${minor}`;

/** The flags go into the spec, so that the slot is restarted with them. */
export function emulating(spec: ClusterSpec, minor: string | undefined): ClusterSpec {
  if (!minor) return spec;
  const flagged = components.map((each) => [each, [...(spec.args?.[each] ?? []), flagFor(minor)]]);
  return { ...spec, args: { ...spec.args, ...Object.fromEntries(flagged) } };
}

/** The spec as its user wrote it. */
export function plainSpec({ spec, emulates }: SlotConfig): ClusterSpec {
  if (!emulates) return spec;
  const args = Object.entries(spec.args ?? {})
    .map(([each, flags = []]) => [each, flags.filter((flag) => flag !== flagFor(emulates))] as const)
    .filter(([, flags]) => flags.length > 0);
  return { ...spec, args: args.length > 0 ? Object.fromEntries(args) : undefined };
}

/** The minor that a new slot with this plain spec is to emulate. Only `finalize`, or going back, ends an emulation. */
export function nextEmulation(
  serving: SlotConfig,
  spec: ClusterSpec,
  { finalize, reversible = spec.reversible }: Pick<RollRequest, 'finalize' | 'reversible'>,
): string | undefined {
  const { name, version } = serving.spec;
  const step = minorsBetween(version, spec.version);
  if (serving.emulates && step > 0)
    throw new BatonError(
      'VersionSkew',
      `${name} runs ${version} and still emulates ${serving.emulates}: run \`baton finalize ${name}\` first`,
    );
  if (finalize && !serving.emulates)
    throw new BatonError('WrongPhase', `${name} emulates no minor, so there is nothing to finalize`);
  if (finalize || emulatedVersion(spec)) return undefined;
  if (serving.emulates) return step === 0 ? serving.emulates : undefined;
  if (!reversible || step !== 1) return undefined;
  if (spec.distribution === 'custom')
    throw new BatonError('BadRequest', 'reversible: Baton cannot make a custom server emulate a minor');
  if (minorsBetween(earliest, spec.version) < 0)
    throw new BatonError(
      'VersionSkew',
      `reversible: ${spec.version} cannot emulate a minor; that began with ${earliest}`,
    );
  return minorOf(version);
}
