import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { emulatedVersion } from '../../../shared/contract/flags.ts';
import type { RollRequest } from '../../../shared/contract/request.ts';
import { minorOf, minorsBetween } from '../../../shared/contract/version.ts';
import type { SlotConfig } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';

// A reversible upgrade runs the new programs with flags that make them behave, and store, as the old minor.

/** The first version that has `--emulated-version`. */
const earliest = 'v1.32.0';

/** The minor that a new slot with this spec is to emulate. Only `finalize`, or going back, ends an emulation. */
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
