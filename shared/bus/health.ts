import { streams } from '../contract/subjects.ts';
import type { Bus } from './connection.ts';
import { isJetStreamError } from './streams.ts';

export interface StreamHealth {
  name: string;
  onDisk: boolean;
  replicas: number;
  /** The server's clock less ours. 2.9 does not tell its time. */
  clockOffsetMs?: number;
}

/** The existing streams that are Baton's. */
export async function streamHealth(bus: Bus): Promise<StreamHealth[]> {
  const manager = await bus.manager();
  const found: StreamHealth[] = [];
  for (const name of Object.values(streams)) {
    const info = await manager.streams
      .info(name)
      .catch((error) => (isJetStreamError(error, 'noStream') ? undefined : Promise.reject(error)));
    if (!info) continue;
    const clockOffsetMs = info.ts ? Date.parse(info.ts) - Date.now() : undefined;
    found.push({
      name,
      onDisk: info.config.storage === 'file',
      replicas: info.config.num_replicas,
      clockOffsetMs,
    });
  }
  return found;
}

export function serverVersion(bus: Bus): string {
  return bus.nats.info?.version ?? 'of unknown version';
}
