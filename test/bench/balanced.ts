// The baseline that users run today: three servers behind HAProxy, which are restarted one at a time.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { terminatorName } from '../../shared/host/terminator/client.ts';
import { acceptsConnections, findFreePort, loopback } from '../../shared/system/ports.ts';
import { becomes, sleep } from '../../shared/system/time.ts';
import { takeOver } from './by-hand.ts';
import { cluster, interrupted } from './stage.ts';

/** HAProxy needs two checks, a second apart, to change its mind about a server. Both waits leave a check to spare. */
const [shutdownDelay, riseMs] = ['4s', 3000];

/**
 * As in kubeadm's guide to high availability, TLS passes through and the servers take turns. Beyond that guide, the check
 * is of /readyz, a refused connection goes to another server, and no timeout ends a quiet watch.
 */
const configOf = (port, servers) => `defaults
  mode tcp
  timeout connect 5s
  timeout check 10s
  timeout client 4h
  timeout server 4h
  retries 3
  option redispatch 1
listen apiserver
  bind ${loopback}:${port}
  balance roundrobin
  option httpchk GET /readyz
  http-check expect status 200
  default-server check check-ssl verify none inter 1s fall 2 rise 2
${servers.map((server, index) => `  server s${index} ${loopback}:${server.port}\n`).join('')}`;

export const haproxyEnv = { PATH: `${process.env.PATH}:/usr/sbin` };

/**
 * Takes over the store, the keys, the flags and the front's port of a cluster that Baton has made. Returns a function
 * that restarts the three servers, perhaps as another `program` and with more `flags`.
 */
export async function balanceByHand(stage, baton) {
  const { programs, stop } = await takeOver(baton, cluster);
  stage.defer(stop);
  await stop();
  await baton.kill('relay', terminatorName(cluster));

  const servers = [];
  async function start(server, { program, flags = [] } = {}) {
    // The watch grace period is among Baton's own flags.
    server.instance = await programs.startServer(
      server.port,
      [`--shutdown-delay-duration=${shutdownDelay}`, ...flags],
      program,
    );
  }
  while (servers.length < 3)
    servers.push({ port: await findFreePort((port) => servers.some((each) => each.port === port)) });
  await Promise.all(servers.map((server) => start(server)));

  const { port } = baton.endpoint(cluster);
  const config = join(stage.directory(), 'haproxy.cfg');
  writeFileSync(config, configOf(port, servers));
  stage.spawn('haproxy', ['-db', '-f', config], { env: haproxyEnv });
  if (!(await becomes(() => acceptsConnections(port), 10_000))) throw new Error('HAProxy did not start');
  await programs.startControllers(port);

  return async (next) => {
    for (const server of servers) {
      await programs.stop([server.instance]);
      await start(server, next);
      await sleep(riseMs, interrupted);
    }
  };
}
