import type { Layout } from '../../shared/host/layout.ts';
import {
  awaitsItsPort,
  backendOf,
  type ClusterRecord,
  findRecord,
  serverOf,
} from '../../shared/host/record.ts';
import type { RelayClient } from '../../shared/relay/client.ts';
import { Serial } from '../../shared/serial.ts';

/** The front is pointed at a server only once that has passed its gate. */
function wantedBackend(record: ClusterRecord): string | undefined {
  return serverOf(record)?.ready ? backendOf(record) : undefined;
}

/** Keeps each front on the slot that its record names. Nothing else ever moves a front. */
export class Fronts {
  readonly #layout: Layout;
  readonly #relay: RelayClient;
  // One at a time, each reading the record anew, so that an older record never overtakes a newer.
  readonly #serial = new Serial();

  constructor(layout: Layout, relay: RelayClient) {
    this.#layout = layout;
    this.#relay = relay;
  }

  converge(route: string): Promise<void> {
    return this.#serial.run(route, async () => {
      const front = await this.#relay.find(route);
      const record = findRecord(this.#layout, route);
      if (!record || record.state === 'stopped') {
        if (front) await this.#relay.send('close', { route });
        return;
      }
      if (record.state === 'deleting' || awaitsItsPort(record)) return;
      const { bindAddress: address, port } = record.front;
      const moved = front?.port !== port || front.address !== address;
      if (moved) await this.#relay.send('open', { route, address, port });
      const backend = wantedBackend(record);
      if (backend && (moved || backend !== front.backend)) await this.#relay.send('set', { route, backend });
    });
  }
}
