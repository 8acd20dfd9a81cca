import type { Bus } from '../../../shared/bus/connection.ts';
import { discover, hearServices, keyOf } from '../../../shared/bus/discovery.ts';
import type { ServiceInfo } from '../../../shared/contract/status.ts';
import { becomes } from '../../../shared/system/time.ts';

/** Each restart adds one, until the next call. */
const mostServices = 20_000;

/** The services that have been heard from. Knowing whom to expect, a question need not wait out its window. */
export class Roster {
  readonly #bus: Bus;
  readonly #expected = new Set<string>();
  /** The connection in which a whole window has been waited out. */
  #completeIn: AbortSignal | undefined;

  constructor(bus: Bus) {
    this.#bus = bus;
    hearServices(bus, '*', (service) => {
      if (this.#expected.size < mostServices) this.#expected.add(keyOf(service));
    });
  }

  /** The services that answer within the window. */
  async call(windowMs: number): Promise<ServiceInfo[]> {
    const { session } = this.#bus;
    const allAreIn = (found: Map<string, ServiceInfo>): boolean =>
      this.#completeIn === this.#bus.session &&
      found.size > 0 &&
      [...this.#expected].every((key) => found.has(key));
    const services = await discover(this.#bus, (found) => becomes(() => allAreIn(found), windowMs));
    // One that is only late comes back with its answer.
    this.#expected.clear();
    for (const service of services) this.#expected.add(keyOf(service));
    this.#completeIn = session;
    return services;
  }
}
