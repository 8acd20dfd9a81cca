// What lies between NATS and its clients. It is worse than TCP: a message can also come twice, or out of order.
import { current, later, world } from './kernel.ts';

export class Network {
  /** The shares of messages that are lost, late and repeated. */
  weather = { lost: 0, late: 0, repeated: 0 };
  /** How many messages have met each of those fates. */
  mishaps = 0;

  /** Carries a message between NATS and `client`. `arrive` runs in the process `to`. */
  carry(client, to, arrive) {
    const { random, now } = world;
    if (now < client.host?.partedUntil) return;
    const befalls = (share) => share > 0 && random.chance(share) && ++this.mishaps;
    if (befalls(this.weather.lost)) return;
    // A process that is paused as it sends goes on with it when it wakes.
    const heldMs = Math.max(0, current.pausedUntil - now);
    later(heldMs + (befalls(this.weather.late) ? random.span(5, 20_000) : random.between(0, 2)), to, arrive);
    if (befalls(this.weather.repeated)) later(heldMs + random.span(1, 40_000), to, arrive);
  }
}
