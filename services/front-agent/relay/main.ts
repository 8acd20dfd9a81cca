import { Layout, stateDirFrom } from '../../../shared/host/layout.ts';
import { readRoutes } from '../../../shared/host/relay/routes.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { makePrivateDir } from '../../../shared/system/files.ts';
import { collectYoungHeapAlone, keepYoungHeapSmall } from '../../../shared/system/heap.ts';
import { acquireLock } from '../../../shared/system/lock.ts';
import { startRelay } from './relay.ts';
import type { Route } from './route.ts';
import { checkSockets } from './self-check.ts';
import { inherit } from './succession/heir.ts';
import { serveUntilSucceeded } from './succession/retire.ts';

keepYoungHeapSmall();
collectYoungHeapAlone();
try {
  // A successor that fails here has been given nothing, so its predecessor serves on.
  await checkSockets();
  const layout = new Layout(stateDirFrom(process.env));
  makePrivateDir(layout.path('relay'));
  // A successor gets the lock when its predecessor has seen it serve.
  const isHeir = process.connected === true;
  const lock = acquireLock(layout.path('relay', 'lock'), { wait: isHeir });
  const serve = async (routes?: Map<string, Route>): Promise<void> =>
    serveUntilSucceeded(layout, await startRelay(layout.relayRoutes, routes), () =>
      lock.then((release) => release?.()),
    );
  // An heir accepts connections from its first listener on, so what can fail must fail before.
  readRoutes(layout.relayRoutes);
  if (isHeir) await inherit(serve);
  else if (await lock) await serve();
  else throw new Error('another relay is running');
} catch (error) {
  console.error(`relay: ${messageOf(error)}`);
  process.exit(1);
}
