import { once } from 'node:events';
import { ownProcesses } from '../../shared/host/processes.ts';
import { recordedClusters } from '../../shared/host/record.ts';
import { ownLayout } from '../../shared/host/supervisor/owner.ts';
import { servicesBus, startInstallation } from '../../shared/host/supervisor/start.ts';
import { untilInterrupted } from '../terminal/arguments.ts';
import { type JsonOption, print, progress } from '../terminal/output.ts';

export async function run(options: JsonOption & { detach?: boolean; restart: boolean }): Promise<void> {
  const layout = await ownLayout();
  const signal = untilInterrupted();
  const services = await startInstallation(layout, signal, { restart: options.restart });
  const natsUrl = servicesBus(layout, process.env).url;
  print(
    options,
    { natsUrl, stateDir: layout.root, services },
    () => `Baton is up: NATS on ${natsUrl}, logs in ${layout.path('logs')}`,
  );
  if (options.detach) return;

  progress('Ctrl-C stops NATS and the services.');
  // `baton down`, run elsewhere, ends this command too.
  const gone = setInterval(() => ownProcesses(layout).length === 0 && process.exit(0), 500);
  if (!signal.aborted) await once(signal, 'abort');
  clearInterval(gone);
  const keepClusters = recordedClusters(layout).length > 0;
  await (await import('../../shared/host/supervisor/stop.ts')).stopInstallation(layout, { keepClusters });
  if (keepClusters) progress('The clusters keep serving: `baton down` stops them.');
}
