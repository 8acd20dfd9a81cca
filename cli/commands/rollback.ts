import { operationFor } from '../../shared/contract/operation.ts';
import { digestOfRequest } from '../../shared/contract/request-identity.ts';
import { clusterName } from '../terminal/arguments.ts';
import { driveHere, openHere } from '../terminal/local.ts';
import type { RollFlags } from '../terminal/request.ts';
import { printReport, requestFrom } from '../terminal/request.ts';
import { run as roll } from './roll.ts';
export async function run(name: string, { local, ...flags }: RollFlags): Promise<void> {
  if (!local) return roll(name, { ...flags, rollback: true });
  const request = requestFrom({ ...flags, rollback: true });
  const cluster = clusterName(name);
  printReport(
    flags,
    await driveHere(await openHere(cluster), cluster, operationFor(request), digestOfRequest(request)),
  );
}
