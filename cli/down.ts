import { existsSync } from 'node:fs';
import { ownLayout } from './local/owner.ts';
import { stopInstallation } from './local/stop.ts';
import { type JsonOption, print } from './output.ts';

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
