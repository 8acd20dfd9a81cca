import type { Report } from '../../../shared/contract/report.ts';
import type { ClusterStatus } from '../../../shared/contract/status.ts';
import { type Advice, advise, flagsOf, reversibility } from './command.ts';

/** The refusals that `baton plan` finds too. After any other, it would say that the roll goes ahead. */
const foreseeable = [
  'VersionSkew',
  'CheckFailed',
  'EndpointMismatch',
  'ProgramUnavailable',
  'NoWayBack',
  'NotAnswering',
];

/** The host and the slot in which the roll started a server. */
function placeOf({ legs = [], to, outcome }: Report): { slot?: string; host?: string } {
  if (outcome === 'refused') return {};
  // The last leg of a roll that was undone is its rollback.
  const leg =
    legs.findLast((each) => each.action !== 'rollback' && each.outcome !== 'succeeded') ??
    legs.findLast((each) => each.action !== 'rollback');
  return { slot: leg?.to ?? to, host: leg?.host };
}

/** A slot's logs are those of the last roll that has started a server in it. */
function logsOf(report: Report, later: Report[], status: ClusterStatus | undefined): Advice[] {
  const { slot, host } = placeOf(report);
  const laterSlots = later
    .flatMap((each) => [each, ...(each.legs ?? [])])
    .filter(({ outcome }) => outcome !== 'refused')
    .map(({ to }) => to);
  if (!slot || [...laterSlots, status?.roll?.newSlot?.name].some((each) => each === slot)) return [];
  return [advise(`Read the logs of its slot ${slot}`, 'logs', report.cluster, ...flagsOf({ slot, host }))];
}

/** The command that repeats the same checks. A report that does not say what was asked for has none. */
function checksOf({ cluster, action, asked, generation, errorCode = '' }: Report): Advice[] {
  if (!asked || !foreseeable.includes(errorCode)) return [];
  if (generation !== undefined) return [advise('Check its file again', 'apply', '-f', 'FILE', '--diff')];
  const { version: to, acrossMinors, via, k3s, kine, force, canary, reversible } = asked;
  const [rollback, finalize] = [action === 'rollback', action === 'finalize'];
  const flags = flagsOf({ to, acrossMinors, via, k3s, kine, rollback, finalize, canary, force });
  return [advise('See how its checks stand', 'plan', cluster, ...flags, ...reversibility(reversible))];
}

/** Each command is about this operation. `later` has the cluster's reports that came after it. */
export function adviceOnReport(report: Report, later: Report[] = [], status?: ClusterStatus): Advice[] {
  const { cluster, outcome, errorCode, action, asked = {} } = report;
  const serving = advise('See what serves', 'status', cluster);
  const again = (...words: string[]): Advice => advise('Try again', ...words);
  if (outcome === 'succeeded') return [];
  if (errorCode === 'UnknownCluster') return [advise('List the clusters', 'status')];
  if (errorCode === 'Superseded') return [advise('See the newer spec that replaced it', 'status', cluster)];
  if (errorCode === 'ProtocolMismatch')
    return [
      advise("Compare the hosts' releases", 'hosts'),
      advise('Upgrade Baton where it is older', 'host', 'upgrade'),
    ];
  if (action === 'create') return [advise('Check its host', 'doctor'), again('apply', '-f', 'FILE')];
  if (action === 'delete') return [advise('See what is left', 'status'), again('delete', cluster)];
  if (action === 'restore' || action === 'recover')
    return [advise('See what serves', 'status'), advise('List its backups', 'backups', cluster)];
  if (report.kind === 'link') {
    const { service, dumbpipe } = asked;
    return [serving, ...(service ? [again('roll', cluster, ...flagsOf({ service, dumbpipe }))] : [])];
  }
  const logs = logsOf(report, later, status);
  if (action === 'rotate') {
    const { of, finish } = asked;
    return [serving, ...logs, ...(of ? [again('rotate', cluster, of, ...flagsOf({ finish }))] : [])];
  }
  const isRoll = [undefined, 'rollback', 'finalize'].includes(action);
  return [...(isRoll && outcome === 'refused' ? checksOf(report) : []), ...logs, serving];
}
