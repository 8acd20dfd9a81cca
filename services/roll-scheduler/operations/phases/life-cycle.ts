// Creating, recreating and deleting a cluster are one command each. The host can be asked again after any crash.
import type { ErrorCode, Failure } from '../../../../shared/system/errors.ts';
import { finish } from '../moves.ts';
import { operationIn, type Roll } from '../state.ts';
import { step, type World } from '../step.ts';

/** The host gives these before it has changed anything. */
const refusals: ErrorCode[] = [
  'BadBackup',
  'BadRequest',
  'Busy',
  'Moved',
  'NewerData',
  'ProtocolMismatch',
  'UnknownBackup',
  'UnknownCluster',
];

function failed(roll: Roll, failure: Failure, world: World): Roll {
  return finish(roll, refusals.includes(failure.code) ? 'refused' : 'failed', failure, world);
}

export const create = step('create', 'creating', ['slot-placer', 'create'], {
  ask(roll, _, { bounds }) {
    const {
      spec: { hosts: _hosts, ...spec },
      repair,
    } = operationIn(roll, 'create');
    return { input: { spec, repair }, timeoutMs: bounds.fetch + bounds.wait, bound: 'fetch' };
  },
  done: (roll, _, world) =>
    finish(roll, 'succeeded', undefined, world, { toVersion: operationIn(roll, 'create').spec.version }),
  failed,
});

export const recreate = step('recreate', 'restoring', ['slot-placer', 'recreate'], {
  ask: (roll, { cluster, id }, { bounds }) => ({
    input: { cluster, call: id, ...operationIn(roll, 'recreate').source },
    timeoutMs: bounds.fetch + 2 * bounds.backup + bounds.wait,
    bound: 'backup',
  }),
  done: (roll, { version, ...backups }, world) =>
    finish(roll, 'succeeded', undefined, world, { toVersion: version, ...backups }),
  failed,
});

export const deletion = step('delete', 'deleting', ['slot-placer', 'delete'], {
  ask(roll, { cluster }, { bounds }) {
    const { purge, incarnation } = operationIn(roll, 'delete');
    return { input: { cluster, purge, incarnation }, timeoutMs: bounds.wait, bound: 'wait' };
  },
  done: (roll, _, world) => finish(roll, 'succeeded', undefined, world),
  // After a crash, the host may have purged the cluster at the first try.
  failed: (roll, failure, world) =>
    failure.code === 'UnknownCluster' && operationIn(roll, 'delete').purge
      ? finish(roll, 'succeeded', undefined, world)
      : failed(roll, failure, world),
});
