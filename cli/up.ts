import { once } from 'node:events';
import { busAddress } from '../shared/bus/address.ts';
import { ownProcesses } from '../shared/host/processes.ts';
import { recordedClusters } from '../shared/host/record.ts';
import { localLayout, untilInterrupted } from './context.ts';
import { startInstallation } from './local/start.ts';
import { type JsonOption, print, progress } from './output.ts';

export async function run(options: JsonOption & { detach?: boolean }): Promise<void> {
  const layout = localLayout();
  const signal = untilInterrupted();
  const services = await startInstallation(layout, signal);
  const natsUrl = busAddress(layout, 'operator', { BATON_NATS_LOGIN: process.env.BATON_NATS_LOGIN }).url;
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
  await (await import('./local/stop.ts')).stopInstallation(layout, { keepClusters });
  if (keepClusters) progress('The clusters keep serving: `baton down` stops them.');
}
