import { existsSync } from 'node:fs';
import { haltClusters } from '../../services/slot-placer/lifecycle/halt.ts';
import { serviceNames } from '../../shared/contract/subjects.ts';
import { findInstall } from '../../shared/host/install.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { ownProcesses } from '../../shared/host/processes.ts';
import { isTerminator } from '../../shared/host/terminator/client.ts';
import { BatonError, messageOf } from '../../shared/system/errors.ts';
import { acquireLock } from '../../shared/system/lock.ts';
import { createLogger } from '../../shared/system/log.ts';
import { awaitExit, signalProcess } from '../../shared/system/signals.ts';
import { configOrDefaults } from './config.ts';
import { exclusively } from './lock.ts';
import { stopSupervisor } from './supervisor.ts';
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
