import { existsSync } from 'node:fs';
import { ownLayout } from '../../shared/host/supervisor/owner.ts';
import { stopInstallation } from '../../shared/host/supervisor/stop.ts';
import { loadHalt } from '../services.ts';
import { type JsonOption, print } from '../terminal/output.ts';
import { json, type Verb } from '../terminal/verb.ts';

async function run(options: JsonOption): Promise<void> {
  const halt = await loadHalt();
  const layout = await ownLayout();
  const hasRun = existsSync(layout.path('run'));
  await stopInstallation(layout, halt);
  print(options, { stateDir: layout.root }, () =>
    hasRun
      ? `Baton is down. Its data is kept in ${layout.root}`
      : `Baton has not run in ${layout.root}, so nothing was stopped`,
  );
}

export const verb: Verb = {
  summary: 'stop the services, their clusters and NATS, and keep all data',
  description:
    "Stops the services, this host's clusters and NATS. All data is kept, and `baton up` starts everything again.",
  flags: [json],
  examples: [''],
  run,
};
