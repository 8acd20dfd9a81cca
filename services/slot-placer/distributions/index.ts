import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { Distribution } from './distribution.ts';
import { kubernetes } from './kubernetes/index.ts';

const distributions: Record<ClusterSpec['distribution'], Distribution> = { kubernetes };

export function distributionOf(spec: ClusterSpec): Distribution {
  return distributions[spec.distribution];
}
