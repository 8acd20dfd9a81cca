import type { NodeGroup } from '../../shared/contract/nodes.ts';
import { describeNodes } from '../../shared/contract/nodes.ts';
import { table } from './output.ts';
export const nodesTable = (groups: NodeGroup[]): string =>
  table([
    ['ON NODES', 'VERSION', 'COUNT', 'NEXT MINOR', 'NODES'],
    ...groups.map((each) => [
      each.program,
      each.version,
      each.count,
      each.blocks ? `blocks ${each.blocks}` : 'fits',
      describeNodes(each),
    ]),
  ]);
