import type { Ending } from '../../../shared/contract/host.ts';
import type { Findings } from '../../../shared/contract/report.ts';
import { compareVersions, tryParseVersion } from '../../../shared/contract/version.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { discard } from '../../../shared/host/removal.ts';
import type { Failure } from '../../../shared/system/errors.ts';
import type { Cluster } from '../lifecycle/cluster.ts';

const keptRolls = 20;
const keptVersions = 10;

/** A rollback, a roll to an older patch and a restore all count as going back. */
function noteWayBack(draft: ClusterRecord, { fromVersion = '' }: Findings): void {
  const { version } = slotOf(draft).spec;
  // A link's roll has dumbpipe's version, which may be unknown.
  if (!tryParseVersion(fromVersion) || compareVersions(version, fromVersion) >= 0) return;
  draft.wentBackFrom = [...new Set([...(draft.wentBackFrom ?? []), fromVersion])].slice(-keptVersions);
}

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
    if (outcome === 'succeeded' || outcome === 'failed') noteWayBack(draft, ending.findings);
  });
  cluster.host.log.info({ cluster: cluster.name, roll: id, outcome, failure }, 'the roll has ended');
}
