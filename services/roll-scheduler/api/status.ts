import type { HostStatus } from '../../../shared/contract/api.ts';
import { conditionsFrom, unreadableVerdicts } from '../../../shared/contract/conditions.ts';
import type { ClusterStatus } from '../../../shared/contract/status.ts';
import { failureOf, hasCode, messageOf } from '../../../shared/errors.ts';
import { timestamp } from '../../../shared/time.ts';
import { hostOf } from '../census.ts';
import { askHost } from '../hosts.ts';
import { phaseOf } from '../machine/machine.ts';
import type { Roll } from '../machine/state.ts';
import type { Roster } from '../roster.ts';
import { queueOf, rollKey, type Scheduler } from '../storage.ts';
import { listHosts } from './placement.ts';

function progressOf(roll: Roll): ClusterStatus['roll'] {
  const {
    request: { id },
    position,
    reason,
  } = roll;
  const isTimed = ['awaitIdle', 'hold', 'checkOld', 'soak'].includes(position.step);
  const until =
    position.step === 'probe'
      ? position.opensAt
      : isTimed && 'deadline' in position
        ? position.deadline
        : undefined;
  return {
    id,
    phase: phaseOf(roll),
    reason,
    until: until === undefined ? undefined : timestamp(until),
    previewKubeconfig: 'kubeconfig' in position ? position.kubeconfig : undefined,
  };
}

/** What the host sees, with what the scheduler is doing. */
export async function status(scheduler: Scheduler, cluster: string): Promise<ClusterStatus> {
  const host = await hostOf(scheduler, cluster);
  const observed = await askHost(scheduler, host, ['host-authority', 'observe'], { cluster }).catch(
    (error): ClusterStatus => {
      if (!hasCode(error, 'Unreachable', 'Timeout')) throw error;
      return {
        name: cluster,
        host,
        ready: false,
        message: messageOf(error),
        conditions: conditionsFrom(unreadableVerdicts(), [], timestamp()),
        members: [],
      };
    },
  );
  const [first, ...queued] = (await queueOf(scheduler, cluster)).map(({ id }) => id);
  const roll = first ? (await scheduler.rolls.get(rollKey(cluster, first))).value : undefined;
  return {
    ...observed,
    roll: roll && progressOf(roll),
    queued,
  };
}

/** The hosts, each with what its host-authority says of it. */
export async function surveyHosts(
  scheduler: Scheduler,
  roster: Roster,
  account: string | undefined,
): Promise<HostStatus[]> {
  const survey = async (host: HostStatus): Promise<HostStatus> => ({
    ...host,
    ...(await askHost(
      scheduler,
      host.name,
      ['host-authority', 'survey'],
      { account },
      // On a busy host, a late answer must not pass for none.
      { timeoutMs: 15_000, patienceMs: host.up ? 15_000 : 0, absenceMs: 0 },
    ).catch(
      // An earlier release has no such verb.
      (error) =>
        hasCode(error, 'Unreachable', 'Timeout', 'BadRequest') ? {} : { unreadable: failureOf(error) },
    )),
  });
  return Promise.all((await listHosts(scheduler, roster.call(250))).map(survey));
}
