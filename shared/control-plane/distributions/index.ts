import type { ClusterSpec } from '../../contract/cluster.ts';
import { custom } from './custom/index.ts';
import type { Distribution } from './distribution.ts';
import { k3s } from './k3s/index.ts';
import { kubernetes } from './kubernetes/index.ts';

const distributions: Record<ClusterSpec['distribution'], Distribution> = { kubernetes, k3s, custom };

export function distributionOf(spec: ClusterSpec): Distribution {
  return distributions[spec.distribution];
}
