// What is still amiss once the faults have ended.
import { fullReplicas, replicaOn } from '../../../shared/contract/lineup.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { cluster } from '../guarantees.ts';
import { living, world } from '../world/kernel.ts';

/** What replicas must have in common. */
export function configOf({ record }) {
  const { spec, emulates, keys = {} } = slotOf(record);
  const generations = Object.entries(keys).map(([kind, set]) => `${kind} ${set.issuer} of ${set.accepted}`);
  return [spec.version, emulates, ...generations].join(' ');
}

export function unsettledRequests({ accepted }) {
  const reported = world.guarantees.reports().map(({ id }) => id);
  const waiting = accepted.find((id) => !reported.includes(id));
  if (waiting) return `${waiting} has no report`;
  const queue = world.nats.jetStream.streams.get('BATON_QUEUES')?.last(cluster)?.text;
  return queue && JSON.parse(queue).entries.length > 0 ? `the queue holds ${queue}` : undefined;
}

function unsettledHost(host, state, isMended) {
  const { name, record } = host;
  const running = living((each) => each.host === host && (each.program || each.name === 'etcd'));
  const names = running.map((each) => each.name).sort();
  if (state === 'serving') {
    if (record.roll && record.roll.stage !== 'claimed') return `${name} is in roll ${record.roll.id}`;
    if (`${names}` !== 'controller,etcd,server') return `${name} runs ${names}`;
    if (!record.members.every(({ ready }) => ready)) return `a member on ${name} is not ready`;
    return host.serves(record.front.port) && !record.replica?.isAside ? undefined : `${name} does not serve`;
  }
  if (state && state !== 'former') return isMended || state === 'behind' ? `${name} is ${state}` : undefined;
  if (running.length > 0) return `${name} has been removed, and runs ${names}`;
  return !state && record && record.state !== 'stopped' ? `${name} has not stood down` : undefined;
}

/** Unless it `isMended`, a report has said that something failed, so a change may be left half done. */
export function unsettledHosts({ isMended }) {
  const { raft, hosts, guarantees } = world;
  const { lineup } = guarantees;
  const stateOf = ({ name }) =>
    lineup ? replicaOn(lineup, name)?.state : name === raft.members[0].host.name ? 'serving' : undefined;
  for (const host of hosts.filter(({ isLost }) => !isLost)) {
    const problem = unsettledHost(host, stateOf(host), isMended);
    if (problem) return problem;
  }
  if (living(({ leads, host }) => leads && !host.isLost).length !== 1) return 'not one controller leads';
  if (!lineup) return undefined;
  const seats = fullReplicas(lineup).map(({ address }) => address);
  const stray = raft.members.length > 1 && raft.members.find(({ address }) => !seats.includes(address));
  if (stray) return `etcd has the member ${stray.url}, which the lineup lacks`;
  if (!isMended) return undefined;
  if (raft.voters.length !== seats.length || raft.members.length !== seats.length)
    return `etcd has ${raft.voters.length} voters of ${raft.members.length} members, and the lineup has ${seats}`;
  const configs = new Set(hosts.filter((host) => stateOf(host) === 'serving').map(configOf));
  return configs.size > 1 ? `the replicas differ: ${[...configs].join('; ')}` : undefined;
}
