import { existsSync } from 'node:fs';
import { haltClusters } from '../../../services/slot-placer/lifecycle/halt.ts';
import { serviceNames } from '../../contract/subjects.ts';
import { BatonError, messageOf } from '../../system/errors.ts';
import { acquireLock } from '../../system/lock.ts';
import { createLogger } from '../../system/log.ts';
import { awaitExit, signalProcess } from '../../system/signals.ts';
import { findInstall } from '../install-record.ts';
import type { Layout } from '../layout.ts';
import { ownProcesses } from '../processes.ts';
import { isTerminator } from '../terminator/client.ts';
import { configOrDefaults } from './config.ts';
import { stopSupervisor } from './launch.ts';
import { exclusively } from './lock.ts';
import { stopUnits } from './units.ts';

const graceMs = 10_000;

export async function stopProcesses(layout: Layout, names: readonly string[]): Promise<void> {
  if (findInstall(layout)?.runner === 'systemd') await stopUnits(layout, names);
  const running = ownProcesses(layout).filter(({ name }) => names.includes(name));
  for (const each of running) signalProcess(each, 'SIGTERM');
  await Promise.all(running.map((each) => awaitExit(each, graceMs)));
}

async function stopClusters(layout: Layout): Promise<unknown[]> {
  const release = await acquireLock(layout.path('run', 'slot-placer.lock'), { wait: false });
  if (!release) return [new Error('something has started slot-placer again')];
  return haltClusters({ layout, config: configOrDefaults(layout), log: createLogger('down') }).finally(
    release,
  );
}

/** Stops the services and NATS and, unless they are to be kept, the clusters and the relay. No data is removed. */
export async function stopAll(layout: Layout, { keepClusters }: { keepClusters: boolean }): Promise<void> {
  await stopSupervisor(layout);
  await stopProcesses(layout, serviceNames);
  const problems = keepClusters ? [] : await stopClusters(layout);
  const fronts = [
    'relay',
    'old-relay',
    ...ownProcesses(layout)
      .map(({ name }) => name)
      .filter(isTerminator),
  ];
  await stopProcesses(layout, ['nats-server', ...(keepClusters ? [] : fronts)]);
  if (problems.length > 0)
    throw new BatonError('Internal', `not every cluster was stopped: ${problems.map(messageOf).join('; ')}`);
}

export async function stopInstallation(layout: Layout, options: { keepClusters: boolean }): Promise<void> {
  if (!existsSync(layout.path('run'))) return;
  // It may hold the lock, as while it fetches NATS again.
  await stopSupervisor(layout);
  await exclusively(layout, () => stopAll(layout, options));
}
