// The page changes nothing. It offers the commands that would.
import type { FleetSummary } from '../../shared/contract/fleet.ts';
import type { Report } from '../../shared/contract/report.ts';
import type { ClusterStatus } from '../../shared/contract/status.ts';
import { shellWord } from '../../shared/system/shell.ts';

export interface Advice {
  to: string;
  command: string;
}

const advise = (to: string, ...words: string[]): Advice => ({
  to,
  command: ['baton', ...words].map(shellWord).join(' '),
});

/** After these phases, a roll goes on to its end. */
const abortable = ['waiting', 'checking', 'idling', 'backingUp', 'placing', 'paused', 'canary', 'soaking'];

export function adviceOnCluster({
  name,
  ready,
  roll,
  emulates,
  formerFronts,
  previousVersion,
  wanted,
  host,
  replicas,
  quorum,
}: ClusterStatus): Advice[] {
  if (roll) {
    const { phase } = roll;
    return [
      ...(phase === 'paused'
        ? [advise('Try the new slot, on its host', 'kubeconfig', name, '--preview')]
        : []),
      ...(['paused', 'soaking'].includes(phase) ? [advise('Go on', 'promote', name)] : []),
      ...(['waiting', 'idling'].includes(phase) ? [advise('Stop waiting', 'promote', name)] : []),
      ...(abortable.includes(phase) ? [advise('Call it off', 'abort', name)] : []),
      advise('Follow it in a terminal', 'watch', name),
    ];
  }
  if (quorum && quorum.spare < 0)
    return [
      advise('See which hosts answer', 'hosts'),
      advise('If the others are gone for good, start anew from a survivor', 'rebuild', name, '--from', host),
    ];
  if (!ready)
    return [
      advise("Read its members' logs", 'logs', name),
      advise('Check its host', 'doctor'),
      advise('Replace its slot', 'roll', name, '--repair'),
    ];
  const hasFormer = formerFronts || replicas?.some(({ state }) => state === 'former');
  return [
    ...(wanted?.served === false
      ? [advise('See how its file differs from what serves', 'apply', '-f', 'FILE', '--diff')]
      : []),
    ...(emulates ? [advise('Keep the upgrade for good', 'finalize', name)] : []),
    ...(hasFormer && !emulates ? [advise('Close its former addresses', 'finalize', name)] : []),
    advise('See what an upgrade would do', 'plan', name, '--to', 'VERSION'),
    advise('Restart it, failing no request', 'roll', name),
    ...(previousVersion
      ? [advise(`See whether it can return to ${previousVersion}`, 'plan', name, '--rollback')]
      : []),
  ];
}

export function adviceOnReport({ cluster, outcome, toVersion, errorCode, action }: Report): Advice[] {
  if (outcome === 'succeeded') return [];
  if (errorCode === 'UnknownCluster') return [advise('List the clusters', 'status')];
  if (errorCode === 'Superseded') return [advise('See the newer spec that replaced it', 'status', cluster)];
  if (errorCode === 'ProtocolMismatch')
    return [
      advise("Compare the hosts' releases", 'hosts'),
      advise('Upgrade Baton where it is older', 'host', 'upgrade'),
    ];
  if (action === 'create')
    return [advise('Check its host', 'doctor'), advise('Try again', 'apply', '-f', 'FILE')];
  if (action === 'delete')
    return [advise('See what is left', 'status'), advise('Try again', 'delete', cluster)];
  if (action === 'restore' || action === 'recover')
    return [advise('See what serves', 'status'), advise('List its backups', 'backups', cluster)];
  if (outcome === 'refused')
    return [advise('See how its checks stand', 'plan', cluster, ...(toVersion ? ['--to', toVersion] : []))];
  return [advise('See what serves', 'status', cluster), advise("Read its members' logs", 'logs', cluster)];
}

export function adviceOnFleet({ id, phase }: FleetSummary): Advice[] {
  if (phase === 'done' || phase === 'stopping') return [];
  const steer = (to: string, action: string): Advice =>
    advise(to, 'fleet', action, ...(id.startsWith('-') ? ['--'] : []), id);
  return [
    phase === 'paused' ? steer('Go on', 'resume') : steer('Start no more rolls for now', 'pause'),
    steer('End it', 'cancel'),
  ];
}
