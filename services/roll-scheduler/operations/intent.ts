import { type Aim, aim, type Intent, intent } from '../../../shared/contract/intent.ts';
import { fileOf, type Operation, optionsOf, originOf, targetOf } from '../../../shared/contract/operation.ts';
import type { Report } from '../../../shared/contract/report.ts';

export function actionOf(operation: Operation): Report['action'] {
  if (operation.kind === 'recreate') return operation.source.withData ? 'restore' : 'recover';
  const { kind } = operation;
  return kind === 'upgrade' || kind === 'link' || kind === 'match' ? undefined : kind;
}

export function aimOf(operation: Operation): Aim {
  const spec = operation.kind === 'create' ? operation.spec : fileOf(operation)?.spec;
  return aim.parse({
    ...operation,
    ...optionsOf(operation),
    ...(spec && { version: spec.version }),
    ...targetOf(operation),
  });
}

export const intentOf = (operation: Operation): Intent =>
  intent.parse({ ...originOf(operation), action: actionOf(operation), asked: aimOf(operation) });
