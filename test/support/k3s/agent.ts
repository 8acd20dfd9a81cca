import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http2';
import { createServer as createSecureServer, request } from 'node:https';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { text } from 'node:stream/consumers';
import { parseArgs } from 'node:util';
import { Api, using } from '../../../shared/kube/api.ts';
import { sleep } from '../../../shared/system/time.ts';
import { plainStream } from './tunnels.ts';

const host = '127.0.0.1';
const options = {
  ...Object.fromEntries(
    ['server', 'token-file', 'node-name', 'node-ip'].map((name) => [name, { type: 'string' }]),
  ),
  'disable-apiserver-lb': { type: 'boolean' },
};

/** Downloads the server's CA, checks it against the token's hash if there is one, and gives a client that logs in as an agent. */
export async function loginWith(token, port) {
  const [, hash, credentials = `node:${token.trim()}`] = /^K10(\w{64})::(.*)/.exec(token) ?? [];
  const outgoing = request({ host, port, path: '/cacerts', rejectUnauthorized: false, agent: false }).end();
  const ca = await text((await once(outgoing, 'response'))[0]);
  if (hash && hash !== createHash('sha256').update(ca).digest('hex'))
    throw new Error('token CA hash does not match the Cluster CA certificate hash');
  const authorization = /^[a-z0-9]{6}\.[a-z0-9]{16}$/.test(credentials)
    ? `Bearer ${credentials}`
    : `Basic ${btoa(credentials.replace(/^[^:]*/, 'node'))}`;
  const ask = (path, headers) =>
    using(new Api({ host, port, ca }), (api) => api.fetch(path, { headers: { ...headers, authorization } }));
  return { ca, ask };
}

/**
 * Does as `k3s agent` would with what `baton node-config` gave, but dials loopback. It registers a Ready Node
 * and keeps a tunnel open. Its kubelet, and a pod at `podAddress`, answer every request with `page`.
 */
export async function startAgent({ command, files }, { version, podAddress, page }) {
  const { values: flags } = parseArgs({ args: command.slice(2), options });
  const [name, address, port] = [flags['node-name'], flags['node-ip'], Number(new URL(flags.server).port)];
  const { ca, ask } = await loginWith(files[flags['token-file']], port);
  const fetchPem = async (use) => {
    const { status, body } = await ask(`/v1-k3s/${use}-kubelet.crt`, {
      'k3s-node-name': name,
      'k3s-node-ip': address,
    });
    if (status !== 200) throw new Error(`the server answered ${status}`);
    return body;
  };
  const [identity, serving] = [await fetchPem('client'), await fetchPem('serving')];

  const pages = createSecureServer({ cert: serving, key: serving }, (_, response) =>
    response.setHeader('content-type', 'application/json').end(JSON.stringify(page)),
  );
  await once(pages.listen(0, host), 'listening');
  const dialler = createServer()
    .on('session', (session) => {
      const pings = setInterval(() => session.destroyed || session.ping(() => {}), 5000);
      session.on('close', () => clearInterval(pings));
    })
    .on('stream', (stream) => {
      stream.respond();
      pipeline(stream, connect(pages.address().port, host), stream, () => {});
    });

  const kubelet = new Api({ host, port, ca, identity });
  const status = {
    addresses: [{ type: 'InternalIP', address }],
    conditions: [{ type: 'Ready', status: 'True' }],
    daemonEndpoints: { kubeletEndpoint: { Port: 10250 } },
    nodeInfo: { kubeletVersion: version },
  };
  await kubelet.json('/api/v1/nodes', { method: 'POST', body: { metadata: { name }, status } });

  const agent = { dropped: 0 };
  let [stopped, tunnel, watch] = [false];
  async function repeat(pauseMs, work) {
    for (; !stopped; await sleep(pauseMs)) await work().catch(() => {});
  }
  repeat(2000, () =>
    kubelet.json(`/api/v1/nodes/${name}/status`, {
      method: 'PATCH',
      headers: { 'content-type': 'application/merge-patch+json' },
      body: { status: { conditions: [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date() }] } },
    }),
  );
  repeat(20, async () => {
    watch = await kubelet.open(`/api/v1/nodes?watch=1&fieldSelector=metadata.name=${name}`, { timeoutMs: 0 });
    await once(watch.resume(), 'close');
  });
  repeat(1000, async () => {
    const headers = {
      connection: 'upgrade',
      upgrade: 'tunnel',
      'stand-in-addresses': `${address},${podAddress}`,
    };
    const access = { host, port, ca, cert: identity, key: identity, agent: false };
    const [, socket, head] = await once(
      request({ ...access, path: '/v1-k3s/connect', headers }).end(),
      'upgrade',
    );
    socket.unshift(head);
    tunnel = plainStream(socket);
    dialler.emit('connection', tunnel);
    await new Promise((closed) => socket.on('close', closed));
    if (flags['disable-apiserver-lb']) return;
    // At its next health check, the load balancer closes whatever is connected to the tunnel's address.
    setTimeout(() => {
      if (!watch.destroyed) agent.dropped++;
      kubelet.close();
    }, 900);
  });

  agent.stop = () => {
    stopped = true;
    tunnel?.destroy();
    kubelet.close();
    pages.close().closeAllConnections();
  };
  return agent;
}
