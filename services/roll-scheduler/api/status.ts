import type { HostStatus, Leftover } from '../../../shared/contract/api.ts';
import type { StoredCluster } from '../../../shared/contract/authority.ts';
import { versionFor } from '../../../shared/contract/channel.ts';
import { conditionsFrom, unreadableVerdicts } from '../../../shared/contract/conditions.ts';
import { frontAt, type Lineup, type Replica } from '../../../shared/contract/lineup.ts';
import type { ClusterStatus } from '../../../shared/contract/status.ts';
import { failureOf, hasCode, messageOf } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { askHost } from '../hosts/calls.ts';
import { hostOf } from '../hosts/census.ts';
import { listHosts } from '../hosts/placement.ts';
import { lineupOf } from '../hosts/replicas.ts';
import type { Roster } from '../hosts/roster.ts';
import { hasSeveralHosts } from '../operations/changes.ts';
import { intentOf } from '../operations/intent.ts';
import { phaseOf } from '../operations/machine.ts';
import type { Roll } from '../operations/state.ts';
import { askedOf } from '../operations/state.ts';
import { queueOf, rollKey, type Scheduler } from '../storage.ts';
import { combine, type Sighting } from './replica-status.ts';

const briefly = { timeoutMs: 15_000, patienceMs: 1000, absenceMs: 0 };

export function progressOf(roll: Roll): ClusterStatus['roll'] {
  const {
    operation: { id },
    position,
    reason,
    findings: { to, toVersion },
  } = roll;
  const isTimed = ['awaitIdle', 'paused', 'checkOld', 'soak'].includes(position.step);
  const until =
    position.step === 'probe'
      ? position.opensAt
      : isTimed && 'deadline' in position
        ? position.deadline
        : undefined;
  return {
    id,
    intent: intentOf(askedOf(roll)),
    phase: phaseOf(roll),
    newSlot: to && { name: to, host: roll.host, version: toVersion },
    reason,
    until: until === undefined ? undefined : timestamp(until),
    previewKubeconfig: 'kubeconfig' in position ? position.kubeconfig : undefined,
    previewHost: 'kubeconfig' in position && roll.tour ? roll.host : undefined,
  };
}

function unknownStatus(name: string, host: string, error: unknown): ClusterStatus {
  const conditions = conditionsFrom(unreadableVerdicts(), [], timestamp());
  return { name, host, ready: false, message: messageOf(error), conditions, members: [] };
}

/** Asks all hosts at once. Whatever is wrong with one is that replica's news, and must not hide the others. */
async function observeReplicas(
  scheduler: Scheduler,
  cluster: string,
  lineup: Lineup,
): Promise<ClusterStatus | undefined> {
  const errors: unknown[] = [];
  const sight = async ({ host, state, ...seat }: Replica): Promise<Sighting> => ({
    replica: { host, state, address: frontAt(seat) },
    status: await askHost(scheduler, host, ['host-authority', 'observe'], { cluster }, briefly).catch(
      (error) => {
        errors.push(error);
        return unknownStatus(cluster, host, error);
      },
    ),
  });
  const [first, ...others] = await Promise.all(lineup.replicas.map(sight));
  const deleted = errors.find((error) => hasCode(error, 'ClusterDeleted'));
  if (deleted && errors.length === lineup.replicas.length) throw deleted;
  return first && combine([first, ...others]);
}

async function observe(scheduler: Scheduler, cluster: string): Promise<ClusterStatus> {
  const lineup = await lineupOf(scheduler, cluster);
  const combined = hasSeveralHosts(lineup) && (await observeReplicas(scheduler, cluster, lineup));
  if (combined) return combined;
  const host = await hostOf(scheduler, cluster);
  return askHost(scheduler, host, ['host-authority', 'observe'], { cluster }).catch((error) =>
    hasCode(error, 'Unreachable', 'Timeout', 'ProtocolMismatch')
      ? unknownStatus(cluster, host, error)
      : Promise.reject(error),
  );
}

/** What the hosts see, with what the scheduler is doing. */
export async function status(scheduler: Scheduler, cluster: string): Promise<ClusterStatus> {
  const observed = await observe(scheduler, cluster);
  const [first, ...queued] = (await queueOf(scheduler, cluster)).map(({ id }) => id);
  const roll = first ? (await scheduler.rolls.get(rollKey(cluster, first))).value : undefined;
  const { value: wanted } = await scheduler.wanted.get(cluster);
  return {
    ...observed,
    channelHalt: observed.channel ? (await scheduler.channels.get(observed.channel)).value?.halt : undefined,
    wanted: wanted && {
      generation: wanted.generation,
      version: wanted.spec.version,
      // A rollback with --local changes the version behind the scheduler's back.
      served:
        wanted.served &&
        (!observed.version || versionFor(wanted.spec, observed.version) === observed.version),
    },
    roll: roll && progressOf(roll),
    queued,
  };
}

/** A cluster that cannot say what its nodes run still has a status. */
export async function statusWithNodes(scheduler: Scheduler, cluster: string): Promise<ClusterStatus> {
  const found = await status(scheduler, cluster);
  if (!found.ready) return found;
  const options = { ...briefly, timeoutMs: 5000 };
  const nodes = await askHost(scheduler, found.host, ['tenant-watcher', 'nodes'], { cluster }, options).catch(
    () => undefined,
  );
  return { ...found, nodes };
}

/** Of all that a host holds, what is not a cluster that serves from there. */
export function leftoversOn(host: string, storedClusters: StoredCluster[], hosts: HostStatus[]): Leftover[] {
  return storedClusters.flatMap(({ cluster, path, state, movedTo, isReplica }): Leftover[] => {
    const home = hosts.find(({ clusters }) => clusters.includes(cluster))?.name;
    const found = { cluster, host, path, live: state === 'live' };
    if (state === 'unrecorded') return [{ ...found, why: 'unrecorded' }];
    if (movedTo || (home && home !== host && !isReplica))
      return [{ ...found, why: 'moved', movedTo: home === host ? movedTo : (home ?? movedTo) }];
    if (state === 'stopped') return [{ ...found, why: 'deleted' }];
    return home ? [] : [{ ...found, why: 'unplaced' }];
  });
}

/** The hosts, each with what its host-authority says of it. */
export async function surveyHosts(
  scheduler: Scheduler,
  roster: Roster,
  account: string | undefined,
): Promise<HostStatus[]> {
  const services = await roster.call(250);
  const hosts = await listHosts(scheduler, services);
  const survey = async (host: HostStatus): Promise<HostStatus> => {
    const wasHeard = services.some((each) => each.name === 'host-authority' && each.host === host.name);
    // On a busy host, a late answer must not pass for none.
    const options = { timeoutMs: 15_000, patienceMs: wasHeard ? 15_000 : host.up ? 3000 : 0, absenceMs: 0 };
    try {
      const { storedClusters, ...found } = await askHost(
        scheduler,
        host.name,
        ['host-authority', 'survey'],
        { account },
        options,
      );
      return { ...host, ...found, stored: leftoversOn(host.name, storedClusters, hosts) };
    } catch (error) {
      return hasCode(error, 'Unreachable', 'Timeout') ? host : { ...host, unreadable: failureOf(error) };
    }
  };
  return Promise.all(hosts.map(survey));
}
