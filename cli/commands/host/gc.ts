import { changeInstall } from '../../../shared/host/install/change.ts';
import { collectGarbage } from '../../../shared/host/install/garbage.ts';
import { changeFlags, changing } from '../../terminal/install.ts';
import type { Verb } from '../../terminal/verb.ts';

export const verb: Verb = {
  summary: 'remove the releases and programs that nothing uses',
  description:
    'Removes the releases of Baton and the cached programs that nothing uses. A program is kept for 14 days after it was fetched, and a cache outside the state directory is left alone.',
  flags: [...changeFlags],
  examples: [''],
  run: changing((options) => changeInstall(options, collectGarbage)),
};
