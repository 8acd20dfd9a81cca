import { Argument, Option } from 'commander';
import { withClient } from '../../shared/client/with-client.ts';
import { apiVerbs } from '../../shared/contract/api.ts';
import type { CredentialChoice, Withdrawn } from '../../shared/contract/keys.ts';
import { nodePrefix } from '../../shared/contract/nodes.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { callLocally } from '../../shared/host/local-calls.ts';
import { userName } from '../../shared/system/caller.ts';
import { clusterName } from '../terminal/arguments.ts';
import { openSoleHost } from '../terminal/local.ts';
import { type JsonOption, print, progress } from '../terminal/output.ts';
import { reasonFlag } from '../terminal/roll-flags.ts';
import { clusterArgument, json, local, type Verb } from '../terminal/verb.ts';

type Flags = JsonOption & { user?: string; unlisted?: boolean; reason?: string; local?: boolean };

async function revokeHere(choice: CredentialChoice & { cluster: string }): Promise<Withdrawn> {
  const { layout, config } = await openSoleHost(choice.cluster, 'a revocation');
  const options = { timeoutMs: config.bounds.gate, patienceMs: config.bounds.hostSilence, onNote: progress };
  return callLocally(layout, ['slot-placer', 'revoke'], choice, options);
}

async function run(name: string, ids: string[], { json, local, ...flags }: Flags): Promise<void> {
  const input = parseInput(
    apiVerbs.revoke.input,
    { ...flags, cluster: clusterName(name), ids, requestedBy: userName() },
    'BadRequest',
  );
  const { revoked } = await (local ? revokeHere(input) : withClient((client) => client.ask('revoke', input)));
  print({ json }, revoked, () => revoked.map(({ id, user }) => `${id} of ${user} is revoked`).join('\n'));
  const node = revoked.find(({ user }) => user.startsWith(nodePrefix));
  if (node && !flags.user)
    progress(
      `warning: a kubelet renews its certificate by itself. To end all of the node's, run \`baton revoke ${name} --user ${node.user}\``,
    );
}

export const verb: Verb = {
  summary: 'end a credential at once, on open connections too',
  description:
    'Ends credentials at once. When the command returns, the front refuses them, and has ended their open watches and streams. It needs a terminating front.',
  arguments: [clusterArgument, new Argument('[id...]', 'The ids that `baton credentials` shows.')],
  flags: [
    new Option('--user <name>', 'Revoke every credential of this user instead.'),
    new Option('--unlisted', 'Take an id that the list lacks, as after a restore on another host.'),
    reasonFlag,
    local,
    json,
  ],
  examples: ['prod 5f0c1d7e9a3b2c48', 'prod --user alice'],
  run,
};
