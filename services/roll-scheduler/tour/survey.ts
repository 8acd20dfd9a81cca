// What a look at the replicas has shown.

import type { ReplicaReport } from '../../../shared/contract/host-replicas.ts';
import type { Replica, ReplicaState } from '../../../shared/contract/lineup.ts';
import { fullReplicas } from '../../../shared/contract/lineup.ts';
import type { Failure } from '../../../shared/system/errors.ts';
import type { ReplicaAnswer, Tour } from './state.ts';

/** A replica's entry in the lineup, with its answer. */
export type Seen = Pick<Replica, 'host' | 'state' | 'since'> & ReplicaAnswer;

export type Survey = Pick<Tour, 'home' | 'lineup' | 'seen'>;

/** The replicas that are more than a front, in the states that are named or in any. */
export function replicasOf({ home, lineup, seen }: Survey, ...states: ReplicaState[]): Seen[] {
  const entries = lineup ? fullReplicas(lineup) : [{ host: home, state: 'serving' as const, since: 0 }];
  return entries
    .filter(({ state }) => states.length === 0 || states.includes(state))
    .map(({ host, state, since }) => ({ host, state, since, ...seen[host] }));
}

export const hostNames = (replicas: { host: string }[]): string[] => replicas.map(({ host }) => host);

export const isLiving = ({ report }: Seen): boolean => report?.hasStore === true;

export const serves = (replica: Seen): boolean =>
  replica.state === 'serving' && isLiving(replica) && !replica.report?.problem;

export const isStopped = ({ failure }: Seen): boolean => failure?.code === 'ClusterDeleted';

/** Its host answers, and runs nothing of the cluster. */
export const isVacant = (replica: Seen): boolean =>
  isStopped(replica) || replica.failure?.code === 'UnknownCluster' || replica.failure?.code === 'Moved';

export const isSilent = (replica: Seen): boolean => !replica.report && !isVacant(replica);

/** Sorts by several tests, of which the first counts most. A replica that passes one comes before one that fails it. */
export function preferring(replicas: Seen[], ...tests: ((replica: Seen) => unknown)[]): Seen[] {
  const order = (a: Seen, b: Seen): number =>
    tests.map((test) => Number(Boolean(test(b))) - Number(Boolean(test(a)))).find(Boolean) ?? 0;
  return replicas.toSorted((a, b) => order(a, b) || a.since - b.since);
}

/** The serving replicas that run what the latest roll has led to. */
export function newest(survey: Survey): Seen[] {
  const answering = replicasOf(survey, 'serving').filter(({ report }) => report);
  const changedAt = ({ report }: Seen): string => report?.changedAt ?? '';
  const [latest] = answering.toSorted((a, b) => changedAt(b).localeCompare(changedAt(a)));
  return answering.filter(({ report }) => report?.essence === latest?.report?.essence);
}

/** The replica that is asked to change the lineup and to pack its keys. It is one that stays, if there is one. */
export function anchorOf(survey: Survey, staying: string[] = []): Seen | undefined {
  const current = hostNames(newest(survey));
  return preferring(
    replicasOf(survey, 'serving').filter(isLiving),
    ({ host }) => current.includes(host),
    serves,
    ({ host }) => staying.includes(host),
  )[0];
}

/** Whether the serving replicas that answer differ in what `aspect` gives. */
export function differIn(survey: Survey, aspect: (report: ReplicaReport) => unknown): boolean {
  const values = replicasOf(survey, 'serving').flatMap(({ report }) => (report && aspect(report)) ?? []);
  return new Set(values).size > 1;
}

export const isMixed = (survey: Survey): boolean => differIn(survey, ({ essence }) => essence);

export const hasMixedStores = (survey: Survey): boolean =>
  differIn(survey, ({ etcd }) => etcd && `${etcd.version} ${etcd.quotaBytes}`);

/** Whether an earlier operation has left work that the same file should finish. */
export const isUnsettled = (survey: Survey): boolean =>
  isMixed(survey) ||
  hasMixedStores(survey) ||
  replicasOf(survey, 'joining', 'leaving').length > 0 ||
  replicasOf(survey).some(isVacant);

/** Whether a delete or a start has been cut short, and the replicas that run cannot serve without those that are stopped. */
export const isHalfStopped = (survey: Survey): boolean =>
  !anchorOf(survey) && replicasOf(survey).some(isStopped);

export function troubleOf(replica: Seen): string {
  const { host, state, report, failure } = replica;
  if (isVacant(replica)) return `host ${host} runs nothing of it`;
  if (!report) return failure?.message ?? `host ${host} does not answer`;
  if (!report.hasStore) return `the store does not answer on host ${host}`;
  return `the replica on host ${host} ${state === 'serving' ? `does not serve: ${report.problem}` : `is ${state}`}`;
}

/** Why nothing can be changed, when no serving replica has a store. */
export function noAnchor(survey: Survey, cluster: string): Failure {
  const replicas = replicasOf(survey);
  const survivor = replicas.length > 1 && replicas.find(({ report }) => report?.etcd);
  const remedy = survivor
    ? `. Bring the hosts back, or if they are gone for good run \`baton rebuild ${cluster} --from ${survivor.host}\``
    : '';
  return {
    code: 'NoQuorum',
    message: `no replica of ${cluster} serves with its store: ${replicas.map(troubleOf).join('; ')}${remedy}`,
  };
}
