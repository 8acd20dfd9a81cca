import { Argument, Option } from 'commander';
import { withClient } from '../../shared/client/with-client.ts';
import { keyKind } from '../../shared/contract/keys.ts';
import { newRollId, rotationFor, rotationRequest } from '../../shared/contract/operation.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { userName } from '../../shared/system/caller.ts';
import { timestamp } from '../../shared/system/time.ts';
import { clusterName } from '../terminal/arguments.ts';
import { driveHere, openSoleHost } from '../terminal/local.ts';
import { attend, printReport, type RollFlags } from '../terminal/request.ts';
import { forceFlag, idleBoundFlag, nowFlag, reasonFlag, watchFlag } from '../terminal/roll-flags.ts';
import { clusterArgument, json, local, type Verb } from '../terminal/verb.ts';

async function run(name: string, of: string, { json, local, ...flags }: RollFlags): Promise<void> {
  const cluster = clusterName(name);
  const asker = { id: newRollId(), requestedAt: timestamp(), requestedBy: userName() };
  const request = parseInput(rotationRequest, { ...asker, ...flags, of }, 'BadRequest');
  if (local)
    return printReport(
      { json },
      await driveHere(await openSoleHost(cluster, 'a rotation'), cluster, rotationFor(request)),
    );
  await withClient(async (client) => {
    await client.ask('rotate', { cluster, ...request });
    await attend(client, cluster, request.id, { json });
  });
}

export const verb: Verb = {
  summary: 'replace the CAs, the service-account key or the encryption key',
  description:
    'Replaces a kind of key, by rolls. After the first command the new key is in use, and the old one still works. With --finish, the old key is dropped. If a rotation is interrupted, the same command goes on from where it stopped.',
  arguments: [clusterArgument, new Argument('<keys>', 'Which keys to replace.').choices(keyKind.options)],
  flags: [
    new Option(
      '--finish',
      'Drop the old key. This first names what still depends on it, and is then refused without --force. For encryption, it first rewrites the stored objects.',
    ),
    forceFlag,
    nowFlag,
    idleBoundFlag,
    watchFlag,
    reasonFlag,
    local,
    json,
  ],
  examples: ['prod ca', 'prod ca --finish'],
  run,
};
