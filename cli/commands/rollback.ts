import { operationFor } from '../../shared/contract/operation.ts';
import { digestOfRequest } from '../../shared/contract/request-identity.ts';
import { clusterName } from '../terminal/arguments.ts';
import { driveHere, openHere } from '../terminal/local.ts';
import { printReport, type RollFlags, requestFrom } from '../terminal/request.ts';
import { requestFlags } from '../terminal/roll-flags.ts';
import { clusterArgument, local, type Verb } from '../terminal/verb.ts';
import { run as roll } from './roll.ts';

async function run(name: string, { local, ...flags }: RollFlags): Promise<void> {
  if (!local) return roll(name, { ...flags, rollback: true });
  const request = requestFrom({ ...flags, rollback: true });
  const cluster = clusterName(name);
  printReport(
    flags,
    await driveHere(await openHere(cluster), cluster, operationFor(request), digestOfRequest(request)),
  );
}

export const verb: Verb = {
  summary: 'return to the previous programs and settings',
  description:
    'Rolls the cluster back to its previous programs and settings, and keeps its data. That works within one minor, and after a reversible upgrade that has not been finalized. It goes ahead of the queue.',
  arguments: [clusterArgument],
  flags: [local, ...requestFlags],
  examples: ['prod', 'prod --local'],
  run,
};
