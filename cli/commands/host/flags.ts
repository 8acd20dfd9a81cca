import { durationMs } from '../../../shared/contract/duration.ts';
import { duration } from '../../../shared/contract/fields.ts';
import { parseInput } from '../../../shared/contract/parse.ts';
import type { JsonOption } from '../../terminal/output.ts';

export interface AccountOption extends JsonOption {
  account?: string;
}

export interface ChangeOptions extends AccountOption {
  wait: string;
}

export function waitBound({ wait }: ChangeOptions): number {
  return durationMs(parseInput(duration, wait, 'BadRequest'));
}
