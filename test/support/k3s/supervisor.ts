import { STATUS_CODES } from 'node:http';
import { createSecureServer } from 'node:http2';
import { Api, using } from '../../../shared/kube/api.ts';
import { certify, readPair } from './pki.ts';
import { fatal, write } from './process.ts';
import { apiProxy } from './proxy.ts';
import { tunnelServer } from './tunnels.ts';

function refuse(response, code, message) {
  const reason = STATUS_CODES[code].replace(' ', '');
  response.writeHead(code, { 'content-type': 'application/json' });
  response.end(
    JSON.stringify({ kind: 'Status', apiVersion: 'v1', status: 'Failure', message, reason, code }),
  );
}

/** The groups of a bootstrap token, as the apiserver sees them. */
async function groupsOfBearer(authorization, apiPort) {
  const api = new Api({ host: '127.0.0.1', port: apiPort, ca: readPair('tls/server-ca').cert });
  const options = { method: 'POST', body: {}, headers: { authorization } };
  const review = await using(api, () =>
    api.json('/apis/authentication.k8s.io/v1/selfsubjectreviews', options),
  ).catch(() => undefined);
  return review?.status.userInfo.groups;
}

/** Why a request may not use the agents' endpoints. Neither the server's password nor the admin may. */
async function objection({ headers: { authorization = '' } }, client, passwords, apiPort) {
  const [, encoded = ''] = /^Basic (.*)/.exec(authorization) ?? [];
  const given = Buffer.from(encoded, 'base64').toString();
  const groups = /^Bearer /.test(authorization)
    ? await groupsOfBearer(authorization, apiPort)
    : client.groups;
  const isAgent = groups?.some((group) => ['system:nodes', 'system:bootstrappers'].includes(group));
  if (given === `node:${passwords.node}` || isAgent) return undefined;
  return groups || given === `server:${passwords.server}` ? [403, 'forbidden'] : [401, 'not authorized'];
}

/** A certificate and its key for an agent's kubelet, if the path asks for one. */
function kubeletIdentity(path, { 'k3s-node-name': name, 'k3s-node-ip': address }) {
  if (path === '/v1-k3s/client-kubelet.crt')
    return certify(`O=system:nodes, CN=system:node:${name}`, readPair('tls/client-ca'));
  if (path === '/v1-k3s/serving-kubelet.crt')
    return certify(`CN=${name}`, readPair('tls/server-ca'), [name, address]);
}

export async function listen({ flags, names, port, apiPort }, passwords, isReady) {
  const authority = readPair('tls/server-ca');
  const identity = await certify('O=k3s, CN=k3s', authority, names);
  const data = { 'tls.crt': btoa(identity.cert), 'tls.key': btoa(identity.key) };
  write('tls/dynamic-cert.json', JSON.stringify({ data, type: 'kubernetes.io/tls' }));

  const proxy = apiProxy(apiPort);
  const server = createSecureServer({
    ...identity,
    allowHTTP1: true,
    requestCert: true,
    rejectUnauthorized: false,
    noDelay: true,
    // At the default of 10 MB, Node refuses new streams while large lists are on their way.
    maxSessionMemory: 4096,
    settings: { maxConcurrentStreams: 250, initialWindowSize: 2 ** 20 },
  });
  // k3s sets no timeouts, and Node's would close connections under their clients.
  Object.assign(server, { keepAliveTimeout: 0, headersTimeout: 0, requestTimeout: 0 });
  const tunnels = tunnelServer(proxy.clientOf);
  server.on('connect', tunnels.dial);
  server.on('upgrade', (request, ...rest) =>
    (request.url === '/v1-k3s/connect' ? tunnels.accept : proxy.upgrade)(request, ...rest),
  );
  server.on('request', async (request, response) => {
    const [path] = request.url.split('?');
    if (path === '/ping') return response.end('pong');
    if (path === '/cacerts') return response.end(authority.cert);
    const client = await proxy.clientOf(request);
    if (!path.startsWith('/v1-k3s/'))
      return proxy.forward(request, response, client, () => refuse(response, 503, 'apiserver not ready'));
    const problem = await objection(request, client, passwords, apiPort);
    if (problem) return refuse(response, ...problem);
    const pair = await kubeletIdentity(path, request.headers);
    if (pair) return response.end(pair.cert + pair.key);
    if (path !== '/v1-k3s/readyz') return refuse(response, 501, `the stand-in does not serve ${path}`);
    return isReady() ? response.end('ok') : refuse(response, 503, 'runtime core not ready');
  });
  server.on('error', ({ message }) =>
    fatal(`preparing server: failed to start supervisor listener: ${message}`),
  );
  await new Promise((done) => server.listen(port, flags.one('bind-address'), done));
  return server;
}
