import manifest from '../../package.json' with { type: 'json' };
import { type ServiceInfo, serviceInfo } from '../contract/status.ts';
import type { ServiceName } from '../contract/subjects.ts';
import { subjects } from '../contract/subjects.ts';
import { sleep } from '../system/time.ts';
import type { Bus } from './connection.ts';

const jobs: Record<string, string> = {
  'roll-scheduler': 'Queues operations, decides each step, and reports',
  'slot-placer': "Starts and stops a cluster's members",
  'front-agent': 'Keeps each front on the active slot',
  'tenant-watcher': 'Proves a new slot, and works inside a cluster',
  'host-authority': 'Compares what should run with what does',
} satisfies Record<ServiceName, string>;

/** Answers Baton's pings, and those of the NATS services API, as from `nats micro ls`. */
export async function announce(bus: Bus, self: ServiceInfo): Promise<void> {
  const pong = (): void => bus.nats.publish(subjects.pong(self.host), JSON.stringify(self));
  // Unasked too, so that the schedulers know whom to wait for.
  const greet = (): void => {
    pong();
    bus.session.addEventListener('abort', greet);
  };
  bus.listen(subjects.ping, undefined, pong);
  await bus.confirmSubscriptions();
  greet();
  await bus.nats.services.add({
    name: `baton-${self.name}`,
    version: manifest.version,
    description: jobs[self.name],
    metadata: { host: self.host, pid: String(self.pid) },
  });
}

export const keyOf = ({ host, name, pid }: ServiceInfo): string => `${host} ${name} ${pid}`;

/** Passes on the answers to everyone's pings, until the returned function is called. */
export function hearServices(bus: Bus, host: string, heard: (service: ServiceInfo) => void): () => void {
  return bus.listen(subjects.pong(host), undefined, (message) => {
    try {
      const info = serviceInfo.parse(message.json());
      // A host can publish under its own name alone, whatever it claims.
      if (message.subject === subjects.pong(info.host)) heard(info);
    } catch {
      // Not one of ours.
    }
  });
}

/** The services that answer, on one host or on all: within a window in milliseconds, or until a wait ends. */
export async function discover(
  bus: Bus,
  until: number | ((found: Map<string, ServiceInfo>) => Promise<unknown>) = 250,
  host = '*',
): Promise<ServiceInfo[]> {
  const found = new Map<string, ServiceInfo>();
  const stop = hearServices(bus, host, (service) => found.set(keyOf(service), service));
  bus.nats.publish(subjects.ping);
  await (typeof until === 'number' ? sleep(until) : until(found)).finally(stop);
  return [...found.values()].sort((a, b) => a.host.localeCompare(b.host) || a.name.localeCompare(b.name));
}
