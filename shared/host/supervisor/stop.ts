import { existsSync } from 'node:fs';
import { serviceNames } from '../../contract/subjects.ts';
import { BatonError, messageOf } from '../../system/errors.ts';
import { acquireLock } from '../../system/lock.ts';
import { createLogger, type Logger } from '../../system/log.ts';
import { awaitExit, signalProcess } from '../../system/signals.ts';
import type { HostConfig } from '../config.ts';
import { findInstall } from '../install-record.ts';
import type { Layout } from '../layout.ts';
import { ownProcesses } from '../processes.ts';
import { isTerminator } from '../terminator/client.ts';
import { configOrDefaults } from './config.ts';
import { stopSupervisor } from './launch.ts';
import { exclusively } from './lock.ts';
import { stopUnits } from './units.ts';

const graceMs = 10_000;

/** Stops every member on the host, and returns what went wrong. The code is slot-placer's, so the caller passes it in. */
export type HaltClusters = (context: {
  layout: Layout;
  config: HostConfig;
  log: Logger;
}) => Promise<unknown[]>;

export async function stopProcesses(layout: Layout, names: readonly string[]): Promise<void> {
  if (findInstall(layout)?.runner === 'systemd') await stopUnits(layout, names);
  const running = ownProcesses(layout).filter(({ name }) => names.includes(name));
  for (const each of running) signalProcess(each, 'SIGTERM');
  await Promise.all(running.map((each) => awaitExit(each, graceMs)));
}

async function stopClusters(layout: Layout, halt: HaltClusters): Promise<unknown[]> {
  const release = await acquireLock(layout.path('run', 'slot-placer.lock'), { wait: false });
  if (!release) return [new Error('something has started slot-placer again')];
  const log = createLogger('down');
  return halt({ layout, config: configOrDefaults(layout, (line) => log.warn(line)), log }).finally(release);
}

/** Stops the services and NATS and, if `halt` is given, the clusters and the relay too. No data is removed. */
export async function stopAll(layout: Layout, halt: HaltClusters | undefined): Promise<void> {
  await stopSupervisor(layout);
  await stopProcesses(layout, serviceNames);
  const problems = halt ? await stopClusters(layout, halt) : [];
  const fronts = [
    'relay',
    'old-relay',
    ...ownProcesses(layout)
      .map(({ name }) => name)
      .filter(isTerminator),
  ];
  await stopProcesses(layout, ['nats-server', ...(halt ? fronts : [])]);
  if (problems.length > 0)
    throw new BatonError('Internal', `not every cluster was stopped: ${problems.map(messageOf).join('; ')}`);
}

export async function stopInstallation(layout: Layout, halt: HaltClusters | undefined): Promise<void> {
  if (!existsSync(layout.path('run'))) return;
  // The supervisor may hold the lock, for example while it fetches NATS again, so it is stopped first.
  await stopSupervisor(layout);
  await exclusively(layout, () => stopAll(layout, halt));
}
