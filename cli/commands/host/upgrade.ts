import { upgradeInstall } from '../../../shared/host/install/upgrade.ts';
import { changeFlags, changing } from '../../terminal/install.ts';
import type { Verb } from '../../terminal/verb.ts';

export const verb: Verb = {
  summary: 'change to this release, failing no request',
  description:
    'Changes the installed Baton to the release that runs this command, while the clusters go on serving. If the new release fails its self-check, the upgrade is undone.',
  flags: [...changeFlags],
  examples: ['--wait 10m'],
  run: changing(upgradeInstall),
};
