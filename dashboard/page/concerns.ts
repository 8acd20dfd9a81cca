// What an operator should look at, although the cluster may be Ready.
import { isDegraded } from '../../shared/client/replicas.ts';
import { describeRotation, describeWanted } from '../../shared/client/standing.ts';
import { standingOf } from '../../shared/contract/conditions.ts';
import { tryParseDuration } from '../../shared/contract/duration.ts';
import type { ClusterStatus } from '../../shared/contract/status.ts';
import { daysUntil } from './time.ts';

export interface Concern {
  /** A few words, for a table. */
  label: string;
  message: string;
}

/** A host tries a failed backup again after this long. */
const backupGraceMs = 10 * 60_000;
export const expiryWarningDays = 30;

/** One backup may be late, since none is taken during a roll. */
function isBackupOverdue({ backups, backupEvery = '', createdAt }: ClusterStatus, now: number): boolean {
  const [periodMs, since] = [tryParseDuration(backupEvery), backups?.lastAt ?? createdAt];
  return (
    periodMs !== undefined && since !== undefined && now - Date.parse(since) > 2 * periodMs + backupGraceMs
  );
}

export function concernsOf(cluster: ClusterStatus, now: number): Concern[] {
  const { name, backups, certificates, channel, channelHalt, wanted, roll } = cluster;
  const { unresponsive = [], rotations = [], addonProblems = [] } = cluster;
  const expireAt = certificates?.expireAt;
  type Row = [label: string, message: string | false | undefined];
  const rows: Row[] = [
    ...unresponsive.map((each): Row => ['not answering', each]),
    ['store problem', cluster.store?.problem],
    ['backup failed', backups?.problem],
    [
      'backup overdue',
      !backups?.problem && isBackupOverdue(cluster, now) && `one is due every ${cluster.backupEvery}`,
    ],
    [
      'certificates expire',
      expireAt && daysUntil(expireAt, now) < expiryWarningDays && `the first expires at ${expireAt}`,
    ],
    ['CA expires', certificates?.warning],
    ...rotations.map((each): Row => ['open rotation', describeRotation(name, each)]),
    ...addonProblems.map((each): Row => ['add-on problem', each]),
    ['spec not serving', wanted?.served === false && !roll && describeWanted(cluster)],
    ['channel halted', channelHalt && `${channel} halted at ${channelHalt.at}: ${channelHalt.reason}`],
    ['rewriting problem', cluster.rewriting?.problem],
  ];
  return rows.flatMap(([label, message]) => (message ? { label, message } : []));
}

/** How much a cluster needs its operator. With 0 it needs nothing. */
export function urgencyOf(cluster: ClusterStatus, now: number): number {
  const standing = standingOf(cluster);
  if (standing === 'notReady') return cluster.roll?.phase === 'creating' ? 0 : 4;
  if (standing === 'unknown') return 3;
  if (isDegraded(cluster)) return 2;
  return concernsOf(cluster, now).length > 0 ? 1 : 0;
}
