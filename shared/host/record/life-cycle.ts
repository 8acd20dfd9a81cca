// The states of a cluster and the stages of a roll. Every write of a record is checked against these tables.
import { randomUUID } from 'node:crypto';
import { BatonError } from '../../system/errors.ts';
import { type ClusterRecord, fieldsAbsentIn, type HostRoll } from './schema.ts';

export type ClusterState = ClusterRecord['state'];
export type RecordIn<State extends ClusterState> = Extract<ClusterRecord, { state: State }>;

const nextStates: Record<ClusterState, ClusterState[]> = {
  creating: ['running', 'deleting'],
  running: ['deleting'],
  // A crash can leave a delete unfinished, and the next command may be a create.
  deleting: ['stopped', 'creating'],
  // A repair skips `creating`, because the cluster may be unable to start as it is.
  stopped: ['creating', 'running', 'deleting'],
};

type Stage = HostRoll['stage'] | 'none';

const nextStages: Record<Stage, Stage[]> = {
  none: ['claimed'],
  /** No slot has been touched. A restore and a link's roll stay in this stage until they end. */
  claimed: ['placing', 'none'],
  placing: ['placed', 'undoing'],
  placed: ['committed', 'undoing'],
  /** The record names the new slot, and the front follows the record. */
  committed: ['retiring', 'stopping', 'undoing'],
  /** The controllers are moving, and the front can still go back. */
  retiring: ['stopping', 'undoing', 'none'],
  /** The old server has been signalled, so there is no way back. */
  stopping: ['none'],
  /** The new slot is being removed. */
  undoing: ['none'],
};

const isDeleted = (state: ClusterState): boolean => state === 'deleting' || state === 'stopped';

/** The record in another state, without the fields which that state cannot have. */
export function inState(record: ClusterRecord, state: ClusterState): ClusterRecord {
  const absent = fieldsAbsentIn(state);
  const kept = Object.entries(record).filter(([field]) => !absent.includes(field));
  const incarnation = isDeleted(record.state) && !isDeleted(state) ? randomUUID() : record.incarnation;
  return { ...Object.fromEntries(kept), state, incarnation } as ClusterRecord;
}

function faultIn(before: ClusterRecord, after: ClusterRecord): string | undefined {
  if (after.state !== before.state && !nextStates[before.state].includes(after.state))
    return `go from ${before.state} to ${after.state}`;
  const stray = fieldsAbsentIn(after.state).find((field) => Reflect.get(after, field) !== undefined);
  if (stray) return `have ${stray} while it is ${after.state}`;
  // A cluster that has moved to another host is stopped whatever its roll was doing.
  if (after.state !== 'running') return undefined;
  const [from, to]: [Stage, Stage] = [before.roll?.stage ?? 'none', after.roll?.stage ?? 'none'];
  const allows = (one: Stage, next: Stage): boolean => one === next || nextStages[one].includes(next);
  const isAllowed =
    before.roll?.id === after.roll?.id ? allows(from, to) : allows(from, 'none') && allows('none', to);
  return isAllowed ? undefined : `take its roll from stage ${from} to ${to}`;
}

export function checkTransition(before: ClusterRecord, after: ClusterRecord): void {
  const fault = faultIn(before, after);
  if (fault)
    throw new BatonError('Internal', `${before.name} cannot ${fault}, so its record was left as it is`);
}

/** Throws unless the cluster has been created and not deleted. */
export function requireServing(cluster: ClusterRecord): ClusterRecord {
  if (cluster.state === 'running') return cluster;
  if (cluster.movedTo)
    throw new BatonError(
      'Moved',
      `${cluster.name} ${cluster.replica ? 'has left this host, and runs' : 'was recovered'} on host ${cluster.movedTo}`,
    );
  if (cluster.state === 'creating') throw new BatonError('Busy', `${cluster.name} is being created`);
  throw new BatonError(
    'ClusterDeleted',
    `${cluster.name} was deleted: \`baton apply\` starts it again on its data`,
  );
}
