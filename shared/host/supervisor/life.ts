import { serviceNames } from '../../contract/subjects.ts';
import type { Logger } from '../../system/log.ts';
import { type Charge, keepVigils } from '../../system/vigils.ts';
import type { Layout } from '../layout.ts';
import { ownProcesses } from '../processes.ts';
import { pulseOf } from '../pulse.ts';

/** Ends a service that hangs. It is then started again like one that has died. */
export function watchForHangs(layout: Layout, log: Logger, signal: AbortSignal): void {
  const charges = (): Charge[] =>
    ownProcesses(layout, (name) => serviceNames.some((service) => service === name)).map((id) => ({
      id,
      name: id.name,
      asker: (ended) => pulseOf(id, ended),
    }));
  keepVigils(charges, log, signal);
}
