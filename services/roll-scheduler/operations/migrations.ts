// How the stored state of an operation is brought up to date. The first entry leads from format 1 to format 2.
import * as z from 'zod';
import { backupSource } from '../../../shared/contract/backup.ts';
import { clusterSpec } from '../../../shared/contract/cluster-file.ts';
import { type Operation, operationFor, originOf } from '../../../shared/contract/operation.ts';
import { rollRequest } from '../../../shared/contract/request.ts';
import { failureOf } from '../../../shared/system/errors.ts';
import type { Migration } from '../../../shared/system/stored.ts';
import { restartFor } from './state.ts';

const format1 = z.looseObject({
  request: rollRequest,
  spec: clusterSpec.optional(),
  restore: backupSource.optional(),
  position: z.looseObject({ step: z.string() }),
});

/** Format 1 kept the request as it came, with a restore's backup or a cluster file beside it. */
function requestToOperation(data: unknown): object {
  const { request, spec, restore, position, ...rest } = format1.parse(data);
  const renamed = { ...position, step: position.step === 'hold' ? 'paused' : position.step };
  const stateOf = (operation: Operation): object => ({ ...rest, operation, position: renamed });
  if (restore) return stateOf({ ...originOf(request), kind: 'restore', source: restore });
  try {
    const asked = operationFor(request);
    const file = spec && { spec, generation: 0, allowDowngrade: true };
    return stateOf(asked.kind === 'upgrade' ? { ...asked, file } : asked);
  } catch (error) {
    // Fields that contradict each other were refused only when the request's turn came.
    const refusal = { step: 'abort', failure: failureOf(error), placed: false, deadline: 0 };
    return { ...stateOf(restartFor(request)), position: position.step === 'done' ? position : refusal };
  }
}

export const rollMigrations: Migration[] = [requestToOperation];
