// Refuses a file's `hosts` before anything changes.

import { discover } from '../../../shared/bus/discovery.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { Seat } from '../../../shared/contract/lineup.ts';
import { tieToOneHost } from '../../../shared/contract/several-hosts.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { BatonError, failureOf, hasCode, messageOf } from '../../../shared/system/errors.ts';
import type { Placed } from '../operations/changes.ts';
import { hostsOf } from '../operations/changes.ts';
import type { Scheduler } from '../storage.ts';
import { queueOf } from '../storage.ts';
import { asServed, changesHostsFirst, movesThroughEtcd, onEtcd } from '../tour/agenda.ts';
import { forAnyHost, requireDistinct, requireReached, specToOffer } from '../tour/seats.ts';
import type { Survey } from '../tour/survey.ts';
import { hostNames, isLiving, replicasOf } from '../tour/survey.ts';
import type { Description } from './calls.ts';
import { askHost, fetchOptions } from './calls.ts';
import { roomOn } from './census.ts';
import { undoPlacement } from './index-updates.ts';
import { hostNamed, listHosts } from './placement.ts';

const refuse = (field: string, why: string): never => {
  throw new BatonError('BadSpec', `${field}: ${why}`);
};

/** Refuses what the file and the serving spec alone rule out. Returns the spec that a new replica would run. */
export function specForNewcomers(serving: ClusterSpec, placed: Placed, file: ClusterSpec): ClusterSpec {
  const present = hostsOf(placed);
  const wanted = file.hosts ?? present;
  // What a file leaves out stays as it serves.
  const next = { ...asServed(file, serving), bindAddress: file.bindAddress ?? placed.bindAddress };
  const now = { ...serving, bindAddress: placed.bindAddress };
  const during = changesHostsFirst(serving, present, wanted)
    ? now
    : movesThroughEtcd(serving, file) && wanted.length === 1
      ? onEtcd(now)
      : next;
  const tie = tieToOneHost(during) ?? (wanted.length > 1 ? tieToOneHost(next) : undefined);
  if (tie) refuse(...tie);
  if (wanted.length > 1 && during === now) {
    const [from, to] = [serving.store, file.store];
    if (from.kind !== to.kind || Boolean(from.external) !== Boolean(to.external))
      refuse(
        'store',
        `${file.name} can change its store only on one host: apply it with one name in \`hosts\`, and then grow it again`,
      );
    if ((file.port ?? placed.port) !== placed.port)
      refuse(
        'port',
        `${file.name} can change its port only on one host: apply it with one name in \`hosts\`, and then grow it again`,
      );
  }
  return specToOffer(during, file);
}

async function requireUsable(scheduler: Scheduler, host: string): Promise<void> {
  if ((await scheduler.cordons.get(host)).value?.cordoned)
    throw new BatonError(
      'NoRoom',
      `hosts: ${host} is cordoned: name another, or run \`baton hosts uncordon ${host}\``,
    );
  await roomOn(scheduler, host).catch(async (error) => {
    if (!hasCode(error, 'Unreachable', 'Timeout')) throw error;
    const known = await listHosts(scheduler, discover(scheduler.bus, 1000));
    // On a loaded machine the first answer can come too late.
    if (!hostNamed(known, host).up)
      throw new BatonError(
        'Unreachable',
        `hosts: the slot-placer of ${host} does not answer: run \`baton up\` there, or name another host`,
      );
  });
}

interface Growth {
  spec: ClusterSpec;
  newcomers: string[];
  /** The hosts whose replicas answer. */
  present: string[];
  existing?: Pick<Description, 'id' | 'front' | 'lineup'>;
}

/** Has each new host offer a seat, and every host try the seats of the others. */
export async function vetNewcomers(
  scheduler: Scheduler,
  { spec, newcomers, present, existing }: Growth,
  context: CallContext,
): Promise<void> {
  if (newcomers.length === 0) return;
  for (const host of newcomers) await requireUsable(scheduler, host);
  const options = fetchOptions(scheduler, context);
  const cluster = { spec, id: existing?.id, port: existing?.front.port ?? spec.port };
  const offer = (host: string): Promise<Seat> =>
    askHost(scheduler, host, ['slot-placer', 'offer'], cluster, options).catch((error) => {
      throw new BatonError(failureOf(error).code, `hosts: ${host} cannot run a replica: ${messageOf(error)}`);
    });
  const hosts = [...present, ...newcomers];
  // The first round fetches the programs. An offer's ports answer for some seconds only, so a quick round follows.
  await Promise.all(newcomers.map(offer));
  const seats = await Promise.all(hosts.map(offer));
  for (const seat of seats) requireDistinct(seat, [...seats, ...(existing?.lineup?.replicas ?? [])]);
  const tryFrom = async (host: string): Promise<void> => {
    const others = seats.filter((_, at) => hosts[at] !== host);
    requireReached(
      host,
      await askHost(scheduler, host, ['slot-placer', 'reach'], { seats: others }, options),
    );
  };
  await Promise.all(hosts.map(tryFrom));
}

/** For a cluster that exists. `survey` is of its replicas, if it has several hosts. */
export async function vetHosts(
  scheduler: Scheduler,
  { host, existing, survey }: { host: string; existing: Description; survey: Survey | undefined },
  file: ClusterSpec,
  context: CallContext,
): Promise<void> {
  const { spec: serving, front, lineup, state } = existing;
  const placed = { ...front, host, lineup };
  const has = hostsOf(placed);
  const wanted = file.hosts ?? has;
  const newcomers = wanted.filter((each) => !has.includes(each));
  if (newcomers.length === 0 && has.length === 1) return;
  const spec = specForNewcomers(serving, placed, file);
  // A cluster that is stopped has no seats to try.
  if (state !== 'running')
    return void (await Promise.all(newcomers.map((each) => requireUsable(scheduler, each))));
  const present = survey ? hostNames(replicasOf(survey, 'serving', 'behind').filter(isLiving)) : [host];
  await vetNewcomers(scheduler, { spec, newcomers, present, existing }, context);
}

/** For a new cluster with several hosts. If they are refused, its name is free again. */
export async function vetFirstHosts(
  scheduler: Scheduler,
  host: string,
  file: ClusterSpec,
  dryRun: boolean,
  context: CallContext,
): Promise<void> {
  const { name, hosts = [] } = file;
  if (hosts.length < 2) return;
  const growth = { spec: forAnyHost(file), newcomers: hosts, present: [] };
  await vetNewcomers(scheduler, growth, context).catch(async (error) => {
    if (!dryRun && (await queueOf(scheduler, name)).length === 0) await undoPlacement(scheduler, name, host);
    throw error;
  });
}
