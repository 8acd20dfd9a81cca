import { STATUS_CODES } from 'node:http';
import { createSecureServer } from 'node:http2';
import { certify, readPair } from './pki.ts';
import { fatal, write } from './process.ts';
import { apiProxy } from './proxy.ts';

function refuse(response, code, message) {
  const reason = STATUS_CODES[code].replace(' ', '');
  response.writeHead(code, { 'content-type': 'application/json' });
  response.end(
    JSON.stringify({ kind: 'Status', apiVersion: 'v1', status: 'Failure', message, reason, code }),
  );
}

/** Why a request may not use the agents' endpoints. Neither the server's password nor the admin may. */
function objection({ headers }, { groups }, passwords) {
  const [, encoded = ''] = /^Basic (.*)/.exec(headers.authorization) ?? [];
  const given = Buffer.from(encoded, 'base64').toString();
  if (given === `node:${passwords.node}` || groups?.includes('system:nodes')) return undefined;
  return groups || given === `server:${passwords.server}` ? [403, 'forbidden'] : [401, 'not authorized'];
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
  server.on('upgrade', proxy.upgrade);
  server.on('request', async (request, response) => {
    const [path] = request.url.split('?');
    if (path === '/ping') return response.end('pong');
    if (path === '/cacerts') return response.end(authority.cert);
    const client = await proxy.clientOf(request);
    if (!path.startsWith('/v1-k3s/'))
      return proxy.forward(request, response, client, () => refuse(response, 503, 'apiserver not ready'));
    const problem = objection(request, client, passwords);
    if (problem) return refuse(response, ...problem);
    if (path !== '/v1-k3s/readyz') return refuse(response, 501, 'the stand-in serves no agents');
    return isReady() ? response.end('ok') : refuse(response, 503, 'runtime core not ready');
  });
  server.on('error', ({ message }) =>
    fatal(`preparing server: failed to start supervisor listener: ${message}`),
  );
  await new Promise((done) => server.listen(port, flags.one('bind-address'), done));
  return server;
}
