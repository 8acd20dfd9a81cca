import { localLayout } from '../../../shared/host/layout.ts';
import { type AccountOption, account, showInstall } from '../../terminal/install.ts';
import { json, type Verb } from '../../terminal/verb.ts';

export const verb: Verb = {
  summary: 'show the install and its releases',
  description:
    'Shows the installed release and the previous one, any step that is unfinished, and the result of the last self-check.',
  flags: [account, json],
  examples: ['--json'],
  run: async (options: AccountOption) => showInstall(localLayout(), options),
};
