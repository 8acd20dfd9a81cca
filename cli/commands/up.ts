import { once } from 'node:events';
import { Option } from 'commander';
import { ownProcesses } from '../../shared/host/processes.ts';
import { recordedClusters } from '../../shared/host/record.ts';
import { ownLayout } from '../../shared/host/supervisor/owner.ts';
import { servicesBus, startInstallation } from '../../shared/host/supervisor/start.ts';
import { stopInstallation } from '../../shared/host/supervisor/stop.ts';
import { untilInterrupted } from '../../shared/system/caller.ts';
import { loadHalt } from '../services.ts';
import { type JsonOption, print, progress } from '../terminal/output.ts';
import { json, type Verb } from '../terminal/verb.ts';

async function run(options: JsonOption & { detach?: boolean; restart: boolean }): Promise<void> {
  const halt = options.detach ? undefined : await loadHalt();
  const layout = await ownLayout();
  const signal = untilInterrupted();
  const services = await startInstallation(
    layout,
    { signal, onProgress: progress },
    { restart: options.restart },
  );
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
  await stopInstallation(layout, keepClusters ? undefined : halt);
  if (keepClusters) progress('The clusters keep serving: `baton down` stops them.');
}

export const verb: Verb = {
  summary: 'start NATS and the five services, or those of them that are not running',
  description:
    'Starts NATS and the five services, or those of them that are not running, and starts them again when they die. In the foreground, Ctrl-C stops them and leaves the clusters serving.',
  flags: [
    new Option('-d, --detach', 'Return once all of them answer, and leave them running.'),
    new Option('--no-restart', 'Do not start a service or NATS again when it dies.'),
    json,
  ],
  examples: ['--detach'],
  run,
};
