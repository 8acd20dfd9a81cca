// The only file outside services/ that imports one. Each is loaded when it is needed, so that no process holds another's code.
import type { ServiceName } from '../shared/contract/subjects.ts';
import type { HaltClusters } from '../shared/host/supervisor/stop.ts';
import type { ServiceContext } from '../shared/service/service.ts';

export const loadService: Record<
  ServiceName,
  () => Promise<{ run: (context: ServiceContext) => Promise<void> }>
> = {
  'roll-scheduler': () => import('../services/roll-scheduler/main.ts'),
  'slot-placer': () => import('../services/slot-placer/main.ts'),
  'front-agent': () => import('../services/front-agent/main.ts'),
  'tenant-watcher': () => import('../services/tenant-watcher/main.ts'),
  'host-authority': () => import('../services/host-authority/main.ts'),
};

/** The scheduler's driver, for the commands that take `--local`. */
export const loadLocalDriver = () => import('../services/roll-scheduler/local.ts');

/** Call this before `ownLayout`: root then becomes an account that may be unable to read Baton's own files. */
export async function loadHalt(): Promise<HaltClusters> {
  return (await import('../services/slot-placer/lifecycle/halt.ts')).haltClusters;
}
