import type { RollFlags } from '../terminal/request.ts';
import { run as roll } from './roll.ts';

export function run(name: string, flags: RollFlags): Promise<void> {
  return roll(name, { ...flags, finalize: true });
}
