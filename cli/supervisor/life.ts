import { serviceNames } from '../../shared/contract/subjects.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { ownProcesses } from '../../shared/host/processes.ts';
import { feelPulse } from '../../shared/host/pulse.ts';
import type { Logger } from '../../shared/system/log.ts';
import { type Charge, keepVigils } from '../../shared/system/vigils.ts';

/** Ends a service that hangs. It is then started again like one that has died. */
export function watchForHangs(layout: Layout, log: Logger, signal: AbortSignal): void {
  const charges = (): Charge[] =>
    ownProcesses(layout)
      .filter(({ name }) => serviceNames.some((service) => service === name))
      .map((id) => ({ id, name: id.name, asker: () => (asking) => feelPulse(id, asking) }));
  keepVigils(charges, log, signal);
}
