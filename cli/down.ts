import { localLayout } from './context.ts';
import { stopInstallation } from './local/stop.ts';
import { type JsonOption, print } from './output.ts';

export async function run(options: JsonOption): Promise<void> {
  const layout = localLayout();
  await stopInstallation(layout, { keepClusters: false });
  print(options, { stateDir: layout.root }, () => `Baton is down. Its data is kept in ${layout.root}`);
}
