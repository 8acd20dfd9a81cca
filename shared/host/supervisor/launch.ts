import { entryPoint } from '../../system/own-package.ts';
import { awaitExit, signalProcess } from '../../system/signals.ts';
import { findInstall } from '../install-record.ts';
import type { Layout } from '../layout.ts';
import { findProcess, launch, ownProcesses } from '../processes.ts';
import { launchEnv } from './environment.ts';

const graceMs = 5000;

/** Starts the supervisor, which restarts dead services. It is not needed where systemd does that. */
export function startSupervisor(layout: Layout, env: NodeJS.ProcessEnv): void {
  const install = findInstall(layout);
  const [node, script] = entryPoint('supervisor', install && layout.install(install.account, 'current'));
  if (install?.runner === 'systemd' || findProcess(layout, 'supervisor')) return;
  // The script can turn the optimising compiler off only after it has been loaded, which is too late to save its memory.
  launch(layout, 'supervisor', [node, '--no-opt', script], launchEnv(layout, env));
}

export async function stopSupervisor(layout: Layout): Promise<void> {
  for (const each of ownProcesses(layout).filter(({ name }) => name === 'supervisor')) {
    signalProcess(each, 'SIGTERM');
    await awaitExit(each, graceMs);
  }
}
