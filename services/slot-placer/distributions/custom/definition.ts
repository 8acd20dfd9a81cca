import type { ClusterSpec } from '../../../../shared/contract/cluster.ts';
import { BatonError } from '../../../../shared/errors.ts';
import { readHostConfig } from '../../../../shared/host/config.ts';
import type { CustomDistribution } from '../../../../shared/host/definitions.ts';
import type { Host } from '../../host.ts';

/** The config is read anew, so that a definition can be added or changed without a restart. */
export function definitionOf({ layout }: Host, { custom }: ClusterSpec): CustomDistribution | undefined {
  if (custom === undefined) return undefined;
  const { distributions } = readHostConfig(layout);
  if (Object.hasOwn(distributions, custom)) return distributions[custom];
  throw new BatonError(
    'BadSpec',
    `custom: the host's config.yaml has no distribution "${custom}" (it has: ${Object.keys(distributions).join(', ') || 'none'})`,
  );
}
