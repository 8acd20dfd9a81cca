import type { ServiceName } from '../../shared/contract/subjects.ts';
import { readHostConfig } from '../../shared/host/config.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { hostName } from '../../shared/host/name.ts';
import { keepNatsWell } from '../../shared/host/supervisor/nats-health.ts';
import { ownLayout } from '../../shared/host/supervisor/owner.ts';
import { openService, type ServiceContext, serviceAddress } from '../../shared/service/service.ts';
import { BatonError, failureOf } from '../../shared/system/errors.ts';
import { preferMemoryToSpeed } from '../../shared/system/heap.ts';
import { becomes } from '../../shared/system/time.ts';
import { untilInterrupted, withClient } from '../terminal/arguments.ts';

const probeMs = 2000;

const services: Record<ServiceName, () => Promise<{ run: (context: ServiceContext) => Promise<void> }>> = {
  'roll-scheduler': () => import('../../services/roll-scheduler/main.ts'),
  'slot-placer': () => import('../../services/slot-placer/main.ts'),
  'front-agent': () => import('../../services/front-agent/main.ts'),
  'tenant-watcher': () => import('../../services/tenant-watcher/main.ts'),
  'host-authority': () => import('../../services/host-authority/main.ts'),
};

/** For a health check: it must answer on NATS. */
async function probe(name: ServiceName, layout: Layout): Promise<void> {
  const host = hostName(layout, readHostConfig(layout));
  await withClient(
    async (client) => {
      const answers = async (): Promise<boolean> =>
        (await client.services(undefined, host)).some((each) => each.name === name);
      if (!(await becomes(answers, probeMs)))
        throw new BatonError('NotRunning', `${name} does not answer for ${host}`);
    },
    serviceAddress(name, layout),
  );
}

export async function run(name: ServiceName, options: { probe?: boolean }): Promise<void> {
  if (options.probe) return probe(name, await ownLayout());
  // One encrypts backups, and one may drive thousands of rolls.
  preferMemoryToSpeed({ computes: name === 'slot-placer' || name === 'roll-scheduler' });
  const signal = untilInterrupted();
  try {
    const context = await openService(name, await ownLayout(), signal);
    // systemd notices only a process that has exited.
    if (name === 'host-authority') void keepNatsWell(context.layout, 'systemd', context.log, signal);
    await (await services[name]()).run(context);
  } catch (error) {
    if (signal.aborted) return;
    const { code, message } = failureOf(error);
    throw new BatonError(code, message.startsWith(name) ? message : `${name}: ${message}`, { cause: error });
  }
}
