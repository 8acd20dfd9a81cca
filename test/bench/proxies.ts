// The relay and HAProxy, each started anew in front of one port.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Layout } from '../../shared/host/layout.ts';
import { RelayClient } from '../../shared/host/relay/client.ts';
import { entryPoint } from '../../shared/system/own-package.ts';
import { acceptsConnections, findFreePort, loopback } from '../../shared/system/ports.ts';
import { becomes } from '../../shared/system/time.ts';
import { batonPath } from '../support/installation.ts';

async function started(name, test) {
  if (!(await becomes(test, 10_000))) throw new Error(`${name} did not start`);
}

export async function startRelay(stage, backend) {
  const layout = new Layout(stage.directory());
  const [, ...args] = entryPoint('relay', join(batonPath, '..', '..'));
  const { pid } = stage.spawn(stage.ownNode(), args, { env: { BATON_STATE_DIR: layout.root } });
  const relay = new RelayClient(layout.relaySocket);
  await started('the relay', () => relay.send('list', {}).catch(() => false));
  const { port } = await relay.send('open', { route: 'bench', address: loopback, port: 0 });
  await relay.send('set', { route: 'bench', backend: `${loopback}:${backend}` });
  return { pid, port };
}

export async function startHaproxy(stage, backend, connections = 1000) {
  const [config, port] = [join(stage.directory(), 'haproxy.cfg'), await findFreePort()];
  writeFileSync(
    config,
    `global
  maxconn ${connections + 100}
listen bench
  mode tcp
  bind ${loopback}:${port}
  timeout connect 3s
  timeout client 1h
  timeout server 1h
  server slot ${loopback}:${backend}
`,
  );
  const { pid } = stage.spawn('haproxy', ['-db', '-f', config], {
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  });
  await started('HAProxy', () => acceptsConnections(port));
  return { pid, port };
}
