// Stopping, starting, restoring and rebuilding a cluster that has several hosts.

import { hasOwnEtcd } from '../../../../shared/contract/cluster.ts';
import { quorumOf, replicasIn } from '../../../../shared/contract/lineup.ts';
import type { Errand, StageOf, Tour } from '../state.ts';
import { did } from '../state.ts';
import type { Seen } from '../survey.ts';
import {
  hostNames,
  isSilent,
  isStopped,
  noAnchor,
  preferring,
  replicasOf,
  serves,
  troubleOf,
} from '../survey.ts';
import type { Situation, Verdict } from '../verdict.ts';
import { fail, over, wait, work } from '../verdict.ts';

const formerHosts = ({ lineup }: Tour): string[] => hostNames(replicasIn(lineup, 'former'));

export function stop(tour: Tour): Verdict {
  const replicas = replicasOf(tour);
  const silent = replicas.filter((each) => isSilent(each) && !did(tour, 'delete', each.host));
  // A replica that was not told would go on running. Of a cluster that is stopped, it only keeps the data.
  const wasStopped = !tour.hasChanged && replicas.some(isStopped) && !replicas.some(({ report }) => report);
  if (silent.length > 0 && !wasStopped) {
    const message = `${silent.map(troubleOf).join(', and ')}. Bring that host back, or take it out of \`hosts\` first`;
    return tour.hasChanged ? wait({ code: 'Unreachable', message }) : fail('Unreachable', message);
  }
  const hasNothing = ({ failure }: Seen): boolean => failure?.code === 'UnknownCluster';
  const errands = [
    // The first host checks that this is still the cluster which the caller meant.
    ...preferring(replicas, ({ host }) => host === tour.home).map(
      (each): Errand => ({ verb: 'delete', host: each.host, isOptional: isSilent(each) || hasNothing(each) }),
    ),
    ...formerHosts(tour).map((host): Errand => ({ verb: 'delete', host, isOptional: true })),
  ].filter(({ host }) => !did(tour, 'delete', host));
  return errands.length > 0 ? work('deleting', undefined, errands) : over();
}

export function start(tour: Tour, _: unknown, { cluster, bounds }: Situation): Verdict {
  const replicas = replicasOf(tour);
  const present = replicas.filter((each) => each.report || isStopped(each));
  const absent = replicas.filter((each) => !present.includes(each));
  const { asked } = tour;
  const needed = asked.kind === 'create' && hasOwnEtcd(asked.spec) ? quorumOf(replicas.length) : 1;
  if (present.length < needed)
    return fail(
      'NoQuorum',
      `${cluster} needs ${needed} of its hosts to start, and ${absent.map(troubleOf).join(', and ')}. Bring them back, or run \`baton restore ${cluster}\``,
    );
  const starting = (host: string, isOptional: boolean): Errand[] =>
    did(tour, isOptional ? 'describe' : 'create', host)
      ? []
      : [
          { verb: 'describe', host, isOptional },
          { verb: 'create', host, isOptional },
        ];
  const errands = [
    ...hostNames(replicas.filter(isStopped)).flatMap((host) => starting(host, false)),
    ...formerHosts(tour).flatMap((host) => starting(host, true)),
  ];
  if (errands.length > 0) return work('creating', undefined, errands);
  const late = present.find((each) => each.state === 'serving' && !serves(each));
  if (late && !(asked.kind === 'create' && asked.repair))
    return wait({ code: 'GateFailed', message: troubleOf(late) }, bounds.wait);
  const warning = `${absent.map(troubleOf).join(', and ')}: apply the file again when that host is back`;
  return { ...over(), warning: absent.length > 0 ? warning : undefined };
}

/** Only one store can be loaded from a backup, so the cluster shrinks to the host that has it, and then grows back. */
export function restore(tour: Tour, _: unknown, { cluster }: Situation): Verdict {
  const { asked, unfit = {} } = tour;
  const answering = replicasOf(tour, 'serving', 'behind').filter(({ report }) => report);
  const candidates = hostNames(answering.filter(({ state }) => state === 'serving'));
  const host = candidates.find((each) => !unfit[each]);
  if (!host) {
    const failures = Object.values(unfit);
    const failure = failures.find(({ code }) => code !== 'UnknownBackup') ?? failures[0];
    return { is: 'fail', failure: failure ?? noAnchor(tour, cluster) };
  }
  if (!did(tour, 'checkBackup', host))
    return work('checking', `looking for the backup on host ${host}`, [
      { verb: 'checkBackup', host, isOptional: true },
    ]);
  const lost = hostNames(replicasOf(tour, 'serving', 'behind').filter(({ report }) => !report));
  const isPair = answering.length === 2 && answering.some(({ report }) => report?.etcd);
  const hosts = isPair ? [host] : hostNames(answering);
  return {
    ...over(
      { kind: 'hosts', hosts: [host] },
      { kind: 'lead', operation: asked, host },
      { kind: 'hosts', hosts, isOwed: true },
    ),
    warning:
      lost.length > 0
        ? `${lost.join(' and ')} did not answer, so ${cluster} now runs on ${hosts.join(', ')}: apply its file to grow it again`
        : undefined,
  };
}

export function rebuild(tour: Tour, { host }: StageOf<'rebuild'>, { cluster }: Situation): Verdict {
  if (!did(tour, 'rebuild', host))
    return work('restoring', `the data on host ${host} becomes the whole cluster`, [
      { verb: 'rebuild', host },
    ]);
  const untold = (tour.findings.rebuilt?.dropped ?? []).filter((each) => !did(tour, 'follow', each));
  if (tour.lineup && untold.length > 0)
    return work(
      'restoring',
      'the other hosts are told to stand down',
      untold.map((each) => ({ verb: 'follow', host: each, isOptional: true })),
    );
  return { ...over(), warning: `${cluster} now runs on host ${host} alone: apply its file to grow it again` };
}
