import { standingOf } from '../../../shared/contract/conditions.ts';
import type { ClusterStatus } from '../../../shared/contract/status.ts';
import { type Advice, advise, flagsOf } from './command.ts';

/** After these phases, a roll goes on to its end. */
const abortable = ['waiting', 'checking', 'idling', 'backingUp', 'placing', 'paused', 'canary', 'soaking'];
const unsteerable = ['create', 'recover', 'delete', 'rebuild'];

/** For an operation that has not ended. An order names its roll, since another may be under way when it is run. */
export function adviceOnRoll({ name, roll, queued = [] }: ClusterStatus, id: string): Advice[] {
  const order = (to: string, verb: string): Advice => advise(to, verb, name, '--id', id);
  const watch = advise('Follow it in a terminal', 'watch', name);
  if (queued.includes(id)) return [order('Take it out of the queue', 'abort'), watch];
  if (roll?.id !== id) return [];
  const { phase, until, previewHost, intent } = roll;
  if (unsteerable.includes(intent?.action ?? '')) return [watch];
  const where = previewHost ? `host ${previewHost}` : 'its host';
  return [
    ...(phase === 'paused' ? [advise(`Try the new slot, on ${where}`, 'kubeconfig', name, '--preview')] : []),
    ...(['paused', 'canary', 'soaking'].includes(phase) ? [order('Go on', 'promote')] : []),
    // A wait for a host that does not answer has no end to bring forward.
    ...(phase === 'idling' || (phase === 'waiting' && until) ? [order('Stop waiting', 'promote')] : []),
    ...(abortable.includes(phase) ? [order('Call it off', 'abort')] : []),
    watch,
  ];
}

function adviceOnReady(cluster: ClusterStatus): Advice[] {
  const {
    name,
    emulates,
    formerFronts,
    previousVersion,
    wanted,
    replicas,
    rotations = [],
    channel,
  } = cluster;
  const hasFormer = formerFronts || replicas?.some(({ state }) => state === 'former');
  return [
    ...(wanted?.served === false
      ? [advise('See how its file differs from what serves', 'apply', '-f', 'FILE', '--diff')]
      : []),
    ...(cluster.backups?.problem ? [advise('Take a backup now', 'backup', name)] : []),
    ...rotations.map(({ of, stage }) =>
      advise(
        stage === 'accept' ? 'Put the new key to use' : 'Drop the old key',
        ...['rotate', name, of, ...flagsOf({ finish: stage !== 'accept' })],
      ),
    ),
    ...(channel && cluster.channelHalt
      ? [advise('Let its channel go on', 'channel', 'resume', channel)]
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

export function adviceOnCluster(cluster: ClusterStatus): Advice[] {
  const { name, ready, roll, host, quorum } = cluster;
  const hosts = advise('See which hosts answer', 'hosts');
  const doctor = advise(`Check its host, by running this on ${host}`, 'doctor');
  if (roll) return adviceOnRoll(cluster, roll.id);
  // It may well be serving, so nothing that would change it is offered.
  if (standingOf(cluster) === 'unknown') return [hosts, doctor];
  if (quorum && quorum.spare < 0)
    return [
      hosts,
      advise('If the others are gone for good, start anew from a survivor', 'rebuild', name, '--from', host),
    ];
  if (ready) return adviceOnReady(cluster);
  return [
    advise("Read its members' logs", 'logs', name),
    doctor,
    advise('Replace its slot', 'roll', name, '--repair'),
  ];
}
