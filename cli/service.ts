import type { ServiceName } from '../shared/contract/subjects.ts';
import { BatonError, failureOf } from '../shared/errors.ts';
import { openService, type ServiceContext } from '../shared/service.ts';
import { localLayout, untilInterrupted } from './context.ts';

const services: Record<ServiceName, () => Promise<{ run: (context: ServiceContext) => Promise<void> }>> = {
  'roll-scheduler': () => import('../services/roll-scheduler/main.ts'),
  'slot-placer': () => import('../services/slot-placer/main.ts'),
  'front-agent': () => import('../services/front-agent/main.ts'),
  'tenant-watcher': () => import('../services/tenant-watcher/main.ts'),
  'host-authority': () => import('../services/host-authority/main.ts'),
};

export async function run(name: ServiceName): Promise<void> {
  const signal = untilInterrupted();
  try {
    const context = await openService(name, localLayout(), signal);
    await (await services[name]()).run(context);
  } catch (error) {
    if (signal.aborted) return;
    const { code, message } = failureOf(error);
    throw new BatonError(code, message.startsWith(name) ? message : `${name}: ${message}`, { cause: error });
  }
}
