import type { Layout } from '../layout.ts';
import { ownProcesses } from '../processes.ts';
import { startSupervisor, stopSupervisor } from '../supervisor/launch.ts';
import { processNames } from '../supervisor/processes.ts';

/** A restart would hide a service's death from the self-check. The release that runs in the end has its own supervisor. */
export async function unsupervised(layout: Layout, work: () => Promise<void>): Promise<void> {
  await stopSupervisor(layout);
  await work().finally(() => {
    if (ownProcesses(layout).some(({ name }) => processNames.includes(name)))
      startSupervisor(layout, process.env);
  });
}
