// The terminator: one cluster's terminating front. It knows no record and no NATS, and goes where front-agent tells it.

import { Layout, stateDirFrom } from '../../../shared/host/layout.ts';
import { givePulse } from '../../../shared/host/pulse.ts';
import { removeSockets } from '../../../shared/host/relay/socket-path.ts';
import { terminatorVerbs } from '../../../shared/host/terminator/protocol.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { makePrivateDir } from '../../../shared/system/files.ts';
import { collectYoungHeapAlone, keepYoungHeapSmall } from '../../../shared/system/heap.ts';
import { serveControl } from '../control.ts';
import { startTerminator } from './terminator.ts';

keepYoungHeapSmall();
collectYoungHeapAlone();
try {
  const layout = new Layout(stateDirFrom(process.env));
  const [traffic, control] = [
    layout.terminatorSocket(process.pid, 'traffic'),
    layout.terminatorSocket(process.pid, 'control'),
  ];
  makePrivateDir(layout.path('terminators'));
  const { handlers, left } = await startTerminator(traffic);
  process.on('exit', () => removeSockets(layout, process.pid));
  // What one connection has brought about must not end all the others.
  process.on('uncaughtException', (error) => console.error('terminator: it goes on after', error));
  process.on('SIGTERM', () => process.exit(0));
  givePulse();
  await serveControl(control, terminatorVerbs, handlers);
  await left;
  process.exit(0);
} catch (error) {
  console.error(`terminator: ${messageOf(error)}`);
  process.exit(1);
}
