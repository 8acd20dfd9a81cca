import type { Layout } from '../../shared/host/layout.ts';
import type { OwnProcess } from '../../shared/host/processes.ts';
import { ownProcesses } from '../../shared/host/processes.ts';
import { pulseOf } from '../../shared/host/pulse.ts';
import { RelayClient } from '../../shared/host/relay/client.ts';
import { isTerminator, TerminatorClient } from '../../shared/host/terminator/client.ts';
import type { ServiceContext } from '../../shared/service/service.ts';
import type { Ask } from '../../shared/system/vigils.ts';
import { type Charge, keepVigils } from '../../shared/system/vigils.ts';

function askerOf(layout: Layout, id: OwnProcess, ended: AbortSignal): Ask | undefined {
  if (id.name === 'relay') return () => new RelayClient(layout.relaySocket).send('list', {});
  if (!isTerminator(id.name)) return undefined;
  const pulse = pulseOf(id, ended);
  // A command costs both sides far more, so it is for a terminator that gives no pulse.
  return () => pulse().catch(() => new TerminatorClient(layout, id).send('counts', {}));
}

/** Ends a relay or a terminator that hangs. It is then started again like one that has died. */
export function watchForHangs({ layout, log, signal }: ServiceContext): void {
  const charges = (): Charge[] =>
    ownProcesses(layout, (name) => name === 'relay' || name === 'old-relay' || isTerminator(name)).map(
      (id) => ({
        id,
        name: id.name,
        asker: (ended) => askerOf(layout, id, ended),
      }),
    );
  keepVigils(charges, log, signal);
}
