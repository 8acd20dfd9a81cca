import { Option } from 'commander';
import * as z from 'zod';
import { durationMs } from '../../shared/contract/duration.ts';
import { duration } from '../../shared/contract/fields.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { localLayout } from '../../shared/host/layout.ts';
import { invite } from '../../shared/host/node/join.ts';
import { clusterName } from '../terminal/arguments.ts';
import { servingRecord } from '../terminal/issuer.ts';
import type { JsonOption } from '../terminal/output.ts';
import { print, progress } from '../terminal/output.ts';
import type { Verb } from '../terminal/verb.ts';
import { clusterArgument } from '../terminal/verb.ts';

const shortestMs = 5000;
const flags = z.object({
  ttl: duration.refine((value) => durationMs(value) >= shortestMs, {
    error: 'a token must last at least 5s, and none lasts for ever',
  }),
});

/** This reads the host's files, because a token never crosses NATS. */
async function run(name: string, options: JsonOption & { ttl?: string }): Promise<void> {
  const { ttl } = parseInput(flags, { ttl: options.ttl ?? '1h' }, 'BadRequest');
  const layout = localLayout();
  const invitation = await invite(layout, servingRecord(layout, clusterName(name)), durationMs(ttl));
  print(options, invitation, () => invitation.command.join(' '));
  progress(`Run this as root on any number of nodes. The token expires at ${invitation.expiresAt}.`);
  for (const warning of invitation.warnings) progress(`warning: ${warning}`);
}

export const verb: Verb = {
  summary: "print a `kubeadm join` command, on the cluster's host",
  description:
    "Makes a short-lived bootstrap token, puts into the cluster what kubeadm reads, and prints the command with which a node joins. Run it on the cluster's host, since tokens never cross NATS.",
  arguments: [clusterArgument],
  flags: [
    new Option('--ttl <duration>', 'How long the token lasts. By default it lasts 1h.'),
    new Option(
      '--json',
      'Print JSON alone on stdout. It has `command`, `token`, `expiresAt` and `warnings`.',
    ),
  ],
  examples: ['prod', 'prod --ttl 15m'],
  run,
};
