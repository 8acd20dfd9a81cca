import { Option } from 'commander';
import { installHost } from '../../../shared/host/install/install.ts';
import { changeFlags, changing } from '../../terminal/install.ts';
import type { Verb } from '../../terminal/verb.ts';

export const verb: Verb = {
  summary: 'install this release, and start it now and at every boot',
  description:
    'Copies this release of Baton into the state directory, and starts it now and at every boot. Root makes the account if need be. If the command is interrupted, run it again.',
  flags: [
    ...changeFlags,
    new Option(
      '--login <dir>',
      "A host's or the scheduler's login from `baton nats-config`, which is copied. Without one, NATS and all five services run here.",
    ),
    new Option(
      '--role <role>',
      'What runs here, if you use a NATS of your own, named by NATS_URL. Its variables are kept for the services.',
    ).choices(['host', 'scheduler']),
    new Option(
      '--runner <runner>',
      'What keeps Baton running. By default it is systemd, if the host has it. With process, your init system must run `baton up --detach` at boot.',
    ).choices(['systemd', 'process']),
  ],
  examples: ['', '--login ./logins/host-north'],
  run: changing(installHost),
};
