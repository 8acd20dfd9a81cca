// The commands of a tour: what each sends, and what the tour keeps of its answer.

import { versionFor } from '../../../shared/contract/channel.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { HostVerbs } from '../../../shared/contract/host.ts';
import type { Lineup, Seat } from '../../../shared/contract/lineup.ts';
import { replicaOn } from '../../../shared/contract/lineup.ts';
import { fileOf } from '../../../shared/contract/operation.ts';
import type { InputOf, OutputOf } from '../../../shared/contract/verbs.ts';
import { earliestOf, tryParseMinor } from '../../../shared/contract/version.ts';
import type { Limits } from '../../../shared/host/bounds.ts';
import type { Failure } from '../../../shared/system/errors.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import type { Command, World } from '../operations/step.ts';
import { forAnyHost, requireDistinct, requireReached, specToOffer } from './seats.ts';
import type { Errand, Stage, StageOf, Tour } from './state.ts';
import { errandKey, withWarning } from './state.ts';

type Placer = HostVerbs['slot-placer'];
type VerbName = Exclude<Errand['verb'], 'visit'>;

interface Kind<Name extends VerbName> {
  /** How long it may take. Without this, it is quick. */
  lasts?: 'fetch' | 'wait' | 'backup';
  /** Whether the cluster is another afterwards. */
  changes?: boolean;
  input(tour: Tour, errand: Errand, cluster: string): InputOf<Placer[Name]>;
  keep?(tour: Tour, output: OutputOf<Placer[Name]>, errand: Errand): Partial<Tour>;
}

function known<T>(value: T | undefined | false, what: string): T {
  if (value) return value;
  throw new BatonError('Internal', `the tour has no ${what}`);
}

function stageIn<Name extends Stage['kind']>({ agenda: [stage] }: Tour, kind: Name): StageOf<Name> {
  return known(stage?.kind === kind && stage, `stage ${kind}`) as StageOf<Name>;
}

const epochOf = ({ lineup }: Tour): number => lineup?.epoch ?? 0;
const subject = ({ host, about = host }: Errand): string => about;
const named = (_tour: Tour, _errand: Errand, cluster: string): { cluster: string } => ({ cluster });

const seatOf = (tour: Tour, host: string): Seat =>
  known(tour.seats?.[host] ?? replicaOn(tour.lineup, host), `seat of host ${host}`);

/** At the same epoch the host's copy counts, since the index's may lack a host that was forgotten. */
const keepLineup = (tour: Tour, lineup: Lineup | undefined): Partial<Tour> =>
  lineup && lineup.epoch >= epochOf(tour) ? { lineup } : {};

function offered({ agenda: [stage], asked, described }: Tour): ClusterSpec {
  const { spec } = known(described, 'description');
  if (stage?.kind === 'offer' && stage.spec)
    return forAnyHost({ ...stage.spec, version: versionFor(stage.spec, spec.version) });
  if (stage?.kind === 'offer')
    return forAnyHost({ ...spec, version: earliestOf(stage.version ?? spec.version) });
  return specToOffer(spec, asked.kind === 'create' ? asked.spec : fileOf(asked)?.spec);
}

const offeredMinor = ({ agenda: [stage] }: Tour): string | undefined =>
  stage?.kind === 'offer' ? tryParseMinor(stage.version ?? '') : undefined;

const kinds: { [Name in VerbName]: Kind<Name> } = {
  examine: {
    input: named,
    keep: (tour, { lineup, ...report }, { host }) => ({
      ...keepLineup(tour, lineup),
      seen: { ...tour.seen, [host]: { report } },
    }),
  },
  describe: {
    input: named,
    keep: (_, { spec, id, front: { port } }) => ({ described: { spec, id, port }, seats: {} }),
  },
  offer: {
    lasts: 'fetch',
    input: (tour) => ({
      spec: offered(tour),
      minor: offeredMinor(tour),
      id: tour.described?.id,
      port: tour.described?.port,
    }),
    keep(tour, seat, { host }) {
      if (tour.agenda[0]?.kind === 'offer') return {};
      requireDistinct(seat, [...(tour.lineup?.replicas ?? []), ...Object.values(tour.seats ?? {})]);
      return { seats: { ...tour.seats, [host]: seat } };
    },
  },
  reach: {
    input: (tour, { seats = [] }) => ({ seats: seats.map((host) => seatOf(tour, host)) }),
    keep(_, unreached, { host }) {
      requireReached(host, unreached);
      return {};
    },
  },
  admit: {
    lasts: 'wait',
    changes: true,
    input: (tour, errand, cluster) => ({
      cluster,
      epoch: epochOf(tour),
      seat: seatOf(tour, subject(errand)),
      own: tour.seats?.[errand.host],
    }),
    keep: (tour, lineup, errand) => ({
      ...keepLineup(tour, lineup),
      // The host starts anew, whatever this stage has done with it before.
      done: tour.done.filter((key) => !key.endsWith(` ${subject(errand)}`)),
    }),
  },
  pack: {
    input: (_, errand, cluster) => ({ cluster, to: subject(errand) }),
    keep: (_, { parcel }) => ({ parcel }),
  },
  join: {
    lasts: 'fetch',
    input: ({ parcel }, _, cluster) => ({ cluster, parcel: known(parcel, 'parcel') }),
    keep: () => ({ parcel: undefined }),
  },
  promote: { lasts: 'wait', input: (_, errand, cluster) => ({ cluster, host: subject(errand) }) },
  serve: { lasts: 'wait', changes: true, input: named, keep: keepLineup },
  markBehind: {
    input: (tour, errand, cluster) => ({ cluster, epoch: epochOf(tour), host: subject(errand) }),
    keep: (tour, lineup, errand) => ({
      ...withWarning(
        tour,
        `the replica on host ${subject(errand)} is behind, and serves again when it has caught up`,
      ),
      ...keepLineup(tour, lineup),
      marked: [...tour.marked, subject(errand)],
    }),
  },
  leave: {
    lasts: 'wait',
    changes: true,
    input: (tour, _, cluster) => ({ cluster, epoch: epochOf(tour) }),
    keep: keepLineup,
  },
  expel: {
    lasts: 'wait',
    changes: true,
    input: (tour, errand, cluster) => ({
      cluster,
      epoch: epochOf(tour),
      host: subject(errand),
      keepsFront: errand.keepsFront ?? false,
    }),
    keep: keepLineup,
  },
  follow: {
    lasts: 'wait',
    input: ({ lineup }, _, cluster) => ({ cluster, lineup: known(lineup, 'lineup') }),
  },
  renewStore: {
    lasts: 'fetch',
    changes: true,
    input(tour, _, cluster) {
      const { version, storeQuota } = stageIn(tour, 'store');
      return { cluster, version, storeQuota };
    },
  },
  update: { input: (tour, _, cluster) => ({ cluster, ...stageIn(tour, 'policy').policy }) },
  checkBackup: {
    lasts: 'backup',
    input: ({ asked }, _, cluster) => ({
      cluster,
      ...known(asked.kind === 'restore' && asked.source, 'backup'),
    }),
  },
  rebuild: {
    lasts: 'backup',
    changes: true,
    input: ({ asked }, _, cluster) => ({ cluster, call: asked.id, dryRun: false }),
    keep: (_, { backup, ...rebuilt }) => ({ findings: { backup, rebuilt } }),
  },
  create: {
    lasts: 'fetch',
    changes: true,
    // A repair only marks the replica as running. One member of etcd could not serve before the others have started.
    input({ described }) {
      const { hosts: _, ...spec } = known(described, 'description').spec;
      return { spec, repair: true };
    },
  },
  delete: {
    lasts: 'wait',
    changes: true,
    input({ asked, home }, { host }, cluster) {
      const { purge, incarnation } = known(asked.kind === 'delete' && asked, 'delete');
      return { cluster, purge, incarnation: host === home ? incarnation : undefined };
    },
  },
};

const kindOf = ({ verb }: Errand): Kind<VerbName> => kinds[verb as VerbName] as Kind<VerbName>;

const lookLimits = { timeoutMs: 15_000, patienceMs: 3000 };

function limitsOf(tour: Tour, errand: Errand, { bounds }: World): Limits {
  const bound = kindOf(errand).lasts ?? 'gate';
  const timeoutMs = bounds[bound] + (bound === 'fetch' || bound === 'backup' ? bounds.wait : 0);
  // A host that was silent at the last look is asked once, so that it does not slow every step.
  const wasSilent = tour.seen[errand.host]?.failure?.code === 'Unreachable';
  const patienceMs = wasSilent ? 0 : lookLimits.patienceMs;
  if (errand.verb === 'examine') return { ...lookLimits, patienceMs };
  if (errand.isOptional) return { timeoutMs, bound, patienceMs };
  return { timeoutMs, bound, patienceMs: bounds.hostSilence, patienceBound: 'hostSilence' };
}

export function commandFor(
  tour: Tour,
  errand: Errand,
  cluster: string,
  world: World,
): Omit<Command, 'delayMs'> {
  const { verb, host } = errand;
  const input = kindOf(errand).input(tour, errand, cluster);
  return { host, service: 'slot-placer', verb, input, ...limitsOf(tour, errand, world) };
}

const ticked = (tour: Tour, errand: Errand): Tour => ({
  ...tour,
  errands: tour.errands.slice(1),
  done: [...new Set([...tour.done, errandKey(errand)])],
});

/** The tour after an errand has succeeded. It throws if the answer rules out what the tour is about to do. */
export function afterAnswer(tour: Tour, errand: Errand, output: unknown): Tour {
  const { keep, changes } = kindOf(errand);
  const next = ticked({ ...tour, ...keep?.(tour, output as never, errand) }, errand);
  if (changes) return { ...next, hasChanged: true, stuckSince: undefined };
  return errand.verb === 'markBehind' ? { ...next, stuckSince: undefined } : next;
}

/** The tour after an errand has failed that it can do without. */
export function afterMiss(tour: Tour, errand: Errand, failure: Failure): Tour {
  const { verb, host } = errand;
  const next = ticked(tour, errand);
  if (verb === 'examine') return { ...next, seen: { ...tour.seen, [host]: { failure } } };
  if (verb === 'checkBackup') return { ...next, unfit: { ...tour.unfit, [host]: failure } };
  // The rest of this host's errands would build on the answer.
  if (verb === 'describe') return { ...next, errands: next.errands.filter((each) => each.host !== host) };
  return verb === 'follow' || failure.code === 'UnknownCluster'
    ? next
    : withWarning(next, `host ${host} did not ${verb} its replica: ${failure.message}`);
}
