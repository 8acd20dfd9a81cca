import { existsSync } from 'node:fs';
import { entryPoint } from '../../system/own-package.ts';
import { awaitExit, signalProcess } from '../../system/signals.ts';
import { findInstall } from '../install-record.ts';
import type { Layout } from '../layout.ts';
import { findProcess, launch, ownProcesses } from '../processes.ts';
import { launchEnv } from './environment.ts';

const graceMs = 5000;

/** Starts the process that starts dead services again, unless it runs or systemd does that. */
export function startSupervisor(layout: Layout, env: NodeJS.ProcessEnv): void {
  const install = findInstall(layout);
  const command = entryPoint('supervisor', install && layout.install(install.account, 'current'));
  // An earlier release has none.
  if (install?.runner === 'systemd' || !existsSync(command[1]) || findProcess(layout, 'supervisor')) return;
  launch(layout, 'supervisor', command, launchEnv(layout, env));
}

export async function stopSupervisor(layout: Layout): Promise<void> {
  for (const each of ownProcesses(layout).filter(({ name }) => name === 'supervisor')) {
    signalProcess(each, 'SIGTERM');
    await awaitExit(each, graceMs);
  }
}
