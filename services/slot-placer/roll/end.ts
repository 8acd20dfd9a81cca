import type { Ending } from '../../../shared/contract/host.ts';
import type { Findings } from '../../../shared/contract/report.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import { discard } from '../../../shared/host/removal.ts';
import type { Failure } from '../../../shared/system/errors.ts';
import type { Cluster } from '../lifecycle/cluster.ts';

const keptRolls = 20;

/** Frees the cluster, and keeps the roll's ending for whichever scheduler asks. `also` goes into the same write. */
export function endRoll(
  cluster: Cluster,
  outcome: Ending['outcome'],
  failure: Failure | undefined,
  more: Findings = {},
  also?: (draft: ClusterRecord) => void,
): void {
  const { id, findings, holdersStoppedAt } = cluster.roll;
  discard(cluster.host.layout.previewKubeconfig(cluster.name));
  const ending = { outcome, failure, findings: { ...findings, ...more }, holdersStoppedAt };
  cluster.update((draft) => {
    draft.roll = undefined;
    draft.recentRolls = [...draft.recentRolls, { id, ending }].slice(-keptRolls);
    also?.(draft);
  });
  cluster.host.log.info({ cluster: cluster.name, roll: id, outcome, failure }, 'the roll has ended');
}
