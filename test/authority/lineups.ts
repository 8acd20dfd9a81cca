// Records of a cluster with several hosts, and what their hosts would say of them.
import { conditionsFrom } from '../../shared/contract/conditions.ts';
import { judge } from '../../shared/host/observe/conditions.ts';
import { replicasSeenFrom } from '../../shared/host/observe/replicas.ts';
import { isDiverted } from '../../shared/host/record.ts';
import { identify } from '../../shared/system/procfs.ts';

export const allServing = { a: 'serving', b: 'serving', c: 'serving' };

export function recordOn(host, states, { leader = 'a', version = 'v1.33.4', kind = 'etcd' } = {}) {
  const replicas = Object.entries(states).map(([name, state], at) => ({
    host: name,
    hostname: name,
    address: `198.18.0.${at + 1}`,
    port: 6443,
    key: '',
    since: 1,
    state,
  }));
  const hostsIn = (...some) => replicas.filter(({ state }) => some.includes(state)).map((each) => each.host);
  const membership = {
    voters: hostsIn('serving', 'behind', 'leaving'),
    learners: hostsIn('joining'),
    leader: leader || undefined,
  };
  return {
    name: 'prod',
    state: 'running',
    activeSlot: 'a',
    front: { port: 6443, bindAddress: '127.0.0.1', advertiseAddress: '127.0.0.1' },
    slots: { a: { spec: { version, store: { kind } }, stack: ['etcd', 'kube-apiserver'] } },
    members: [{ name: 'etcd', role: 'store', instance: identify(process.pid) }],
    replica: { host, since: 1, lineup: { id: 'id', epoch: 1, replicas }, membership },
  };
}

/** `faults` are added to what a healthy replica in that state would show. */
export function statusOn(host, states, options = {}, faults = {}) {
  const record = recordOn(host, states, options);
  const role = isDiverted(record) ? { diversion: 'it forwards' } : { activeSlot: 'a', leads: host === 'a' };
  const seen = { frontBackend: '127.0.0.1:1', lease: { stale: false }, ...role, ...faults };
  const conditions = conditionsFrom(judge(seen), [], 'now');
  const [{ status, message }] = conditions;
  const replicas = replicasSeenFrom(record, seen);
  return { name: 'prod', host, ready: status === 'True', message, conditions, members: [], replicas };
}
