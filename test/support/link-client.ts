import { execa } from 'execa';
import { onTestFinished } from 'vitest';
import { acceptsConnections, findFreePort } from '../../shared/system/ports.ts';
import { eventually } from './cluster.ts';
import { programsOf } from './programs.ts';
import requireOffline from './require-offline.ts';

/** A real dumbpipe client, for the length of a test. Returns its local port. */
export async function connectTo(ticket) {
  requireOffline();
  const port = await findFreePort();
  const { dumbpipe } = await programsOf('dumbpipe');
  const client = execa(dumbpipe, ['connect-tcp', `--addr=127.0.0.1:${port}`, ticket], { reject: false });
  onTestFinished(async () => {
    client.kill('SIGKILL');
    await client;
  });
  await eventually(async () => {
    if (!(await acceptsConnections(port))) throw new Error('the client is not listening');
  });
  return port;
}
