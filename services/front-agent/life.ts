import { ownProcesses } from '../../shared/host/processes.ts';
import { RelayClient } from '../../shared/host/relay/client.ts';
import { isTerminator, TerminatorClient } from '../../shared/host/terminator/client.ts';
import type { ServiceContext } from '../../shared/service/service.ts';
import { type Charge, keepVigils } from '../../shared/system/vigils.ts';

/** Ends a relay or a terminator that hangs. It is then started again like one that has died. */
export function watchForHangs({ layout, log, signal }: ServiceContext): void {
  const charges = (): Charge[] =>
    ownProcesses(layout, (name) => name === 'relay' || name === 'old-relay' || isTerminator(name)).map(
      (id) => ({
        id,
        name: id.name,
        asker: () => async () => {
          if (id.name === 'relay') await new RelayClient(layout.relaySocket).send('list', {});
          if (isTerminator(id.name)) await new TerminatorClient(layout, id).send('counts', {});
        },
      }),
    );
  keepVigils(charges, log, signal);
}
