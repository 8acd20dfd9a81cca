import { withClient } from '../../shared/client/with-client.ts';
import { meantBy } from '../../shared/contract/spelling.ts';
import { localLayout } from '../../shared/host/layout.ts';
import { recordedClusters } from '../../shared/host/record.ts';
import { within } from '../../shared/system/time.ts';

const boundMs = 1500;

/** The scheduler's clusters, or else this host's. The list is only for hints, so this neither fails nor waits long. */
export async function knownClusters(): Promise<string[]> {
  const listed = await within(
    withClient((client) => client.ask('list', {})).catch(() => undefined),
    boundMs,
  );
  try {
    return listed ?? recordedClusters(localLayout());
  } catch {
    return [];
  }
}

export function clusterHint(name: unknown, known: string[]): string | undefined {
  const meant = meantBy(name, known);
  return meant && `did you mean "${meant}"?`;
}
