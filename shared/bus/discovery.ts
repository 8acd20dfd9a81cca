import manifest from '../../package.json' with { type: 'json' };
import { type ServiceInfo, serviceInfo } from '../contract/status.ts';
import { subjects } from '../contract/subjects.ts';
import { sleep } from '../time.ts';
import type { Bus } from './connection.ts';

/** Answers Baton's pings, and those of the NATS services API, as from `nats micro ls`. */
export async function announce(bus: Bus, self: ServiceInfo): Promise<void> {
  bus.listen(subjects.ping, undefined, () =>
    bus.nats.publish(subjects.pong(self.host), JSON.stringify(self)),
  );
  await bus.confirmSubscriptions();
  await bus.nats.services.add({
    name: `baton-${self.name}`,
    version: manifest.version,
    metadata: { host: self.host, pid: String(self.pid) },
  });
}

/** The services that answer within the window, on one host or on all. */
export async function discover(bus: Bus, windowMs = 250, host = '*'): Promise<ServiceInfo[]> {
  const found = new Map<string, ServiceInfo>();
  const stop = bus.listen(subjects.pong(host), undefined, (message) => {
    try {
      const info = serviceInfo.parse(message.json());
      // A host can publish under its own name alone, whatever it claims. It answers everyone's pings there.
      if (message.subject === subjects.pong(info.host))
        found.set(`${info.host} ${info.name} ${info.pid}`, info);
    } catch {
      // Not one of ours.
    }
  });
  bus.nats.publish(subjects.ping);
  await sleep(windowMs);
  stop();
  return [...found.values()].sort((a, b) => a.host.localeCompare(b.host) || a.name.localeCompare(b.name));
}
