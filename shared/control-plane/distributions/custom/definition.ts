import type { ClusterSpec } from '../../../contract/cluster.ts';
import { readHostConfig } from '../../../host/config.ts';
import type { CustomDistribution } from '../../../host/definitions.ts';
import { BatonError } from '../../../system/errors.ts';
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
