import { messageOf } from '../../../shared/errors.ts';
import { Layout, stateDirFrom } from '../../../shared/host/layout.ts';
import { makePrivateDir } from '../../../shared/system/files.ts';
import { acquireLock } from '../../../shared/system/lock.ts';
import { serveControl } from './control.ts';
import { startRelay } from './relay.ts';

try {
  const layout = new Layout(stateDirFrom(process.env));
  makePrivateDir(layout.path('relay'));
  if (!(await acquireLock(layout.path('relay', 'lock'), { wait: false })))
    throw new Error('another relay is running');
  await serveControl(layout.relaySocket, await startRelay(layout.path('relay', 'routes.json')));
} catch (error) {
  console.error(`relay: ${messageOf(error)}`);
  process.exit(1);
}
