import { existsSync } from 'node:fs';
import { ownLayout } from '../../shared/host/supervisor/owner.ts';
import { stopInstallation } from '../../shared/host/supervisor/stop.ts';
import { type JsonOption, print } from '../terminal/output.ts';

export async function run(options: JsonOption): Promise<void> {
  const layout = await ownLayout();
  const hasRun = existsSync(layout.path('run'));
  await stopInstallation(layout, { keepClusters: false });
  print(options, { stateDir: layout.root }, () =>
    hasRun
      ? `Baton is down. Its data is kept in ${layout.root}`
      : `Baton has not run in ${layout.root}, so nothing was stopped`,
  );
}
