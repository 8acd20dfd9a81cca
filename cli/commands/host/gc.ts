import { changeInstall } from '../../../shared/host/install/change.ts';
import { collectGarbage } from '../../../shared/host/install/garbage.ts';
import type { ChangeOptions } from './flags.ts';

export function run(options: ChangeOptions): Promise<void> {
  return changeInstall(options, collectGarbage);
}
