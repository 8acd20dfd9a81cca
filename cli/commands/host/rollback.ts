import { rollBackInstall } from '../../../shared/host/install/rollback.ts';
import { changeFlags, changing } from '../../terminal/install.ts';
import type { Verb } from '../../terminal/verb.ts';

export const verb: Verb = {
  summary: 'go back to the previous release',
  description: 'Changes the installed Baton back to its previous release, while the clusters go on serving.',
  flags: [...changeFlags],
  examples: [''],
  run: changing(rollBackInstall),
};
