import { type ServiceInfo, serviceInfo } from '../contract/status.ts';
import { subjects } from '../contract/subjects.ts';
import type { Bus } from './connection.ts';

export function announce(bus: Bus, self: ServiceInfo): void {
  bus.respond(subjects.ping, undefined, async () => self);
}

export async function discover(bus: Bus, windowMs = 250): Promise<ServiceInfo[]> {
  const answers = await bus.gather(subjects.ping, windowMs);
  return answers
    .flatMap((answer) => serviceInfo.safeParse(answer).data ?? [])
    .sort((a, b) => a.host.localeCompare(b.host) || a.name.localeCompare(b.name));
}
