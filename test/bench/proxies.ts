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

/** `lines` gives the rest of the proxy's section, for the address to listen on. */
async function runHaproxy(stage, connections, lines) {
  const [config, port] = [join(stage.directory(), 'haproxy.cfg'), await findFreePort()];
  writeFileSync(
    config,
    `global
  maxconn ${connections + 100}
listen bench
  timeout connect 3s
  timeout client 1h
  timeout server 1h
  ${lines(`${loopback}:${port}`).join('\n  ')}
`,
  );
  const { pid } = stage.spawn('haproxy', ['-db', '-f', config], {
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  });
  await started('HAProxy', () => acceptsConnections(port));
  return { pid, port };
}

export const startHaproxy = (stage, backend, connections = 1000) =>
  runHaproxy(stage, connections, (address) => [
    'mode tcp',
    `bind ${address}`,
    `server slot ${loopback}:${backend}`,
  ]);

/** It does a terminator's job with that terminator's keys: it checks each client's certificate, and names the user to the server. */
export const startHttpHaproxy = (stage, { active, keys }) =>
  runHaproxy(stage, 2000, (address) => [
    'mode http',
    `bind ${address} ssl crt ${keys.serving} ca-file ${keys.clientCa} verify required alpn h2,http/1.1`,
    'option forwardfor',
    'http-reuse always',
    'http-request del-header x-remote- -m beg',
    'http-request set-header x-remote-user %[ssl_c_s_dn(CN)]',
    'http-request set-header x-remote-group %[ssl_c_s_dn(O)]',
    `server slot ${active.backend} ssl crt ${keys.proxy} ca-file ${keys.serverCa}`,
  ]);
