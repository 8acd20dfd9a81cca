import { serviceNames } from '../../contract/subjects.ts';
import { messageOf } from '../../system/errors.ts';
import type { Logger } from '../../system/log.ts';
import { awaitExit } from '../../system/signals.ts';
import { anySign, type Charge, keepVigils } from '../../system/vigils.ts';
import type { Layout } from '../layout.ts';
import { ownProcesses } from '../processes.ts';
import { feelPulse } from '../pulse.ts';

/** Ends a service that hangs. It is then started again like one that has died. */
export function watchForHangs(layout: Layout, log: Logger, signal: AbortSignal): void {
  const charges = (): Charge[] =>
    ownProcesses(layout)
      .filter(({ name }) => serviceNames.some((service) => service === name))
      .map((id) => ({
        id,
        question: () => anySign(id, (asking) => feelPulse(id, asking)),
        end() {
          log.error({ name: id.name }, `${id.name} hangs, and is being replaced`);
          return awaitExit(id, 0);
        },
      }));
  keepVigils(charges, (error) => log.error(messageOf(error)), signal);
}
