// Real terminators for the replicas of one cluster, each before a stand-in server.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { issueTo } from '../../shared/control-plane/pki/certificates.ts';
import { Api } from '../../shared/kube/api.ts';
import { eventually, listen, tempDir } from './basics.ts';
import { makeKeys, openFront } from './terminator.ts';

const eventOf = (version) =>
  `${JSON.stringify({ type: 'ADDED', object: { metadata: { resourceVersion: String(version) } } })}\n`;

/** A server that says what it was asked. Its watches follow `store`, which all replicas share. */
async function standIn(host, keys, store) {
  const pem = readFileSync(keys.serving);
  const ca = [keys.clientCa, keys.requestHeaderCa].map((path) => readFileSync(path));
  const state = { seen: [], checks: 0, staleAnswers: 0, watches: new Set(), stalled: undefined };
  const server = createServer(
    { cert: pem, key: pem, ca, requestCert: true, rejectUnauthorized: false },
    async (request, response) => {
      const { method, url, headers, socket } = request;
      const { pathname, searchParams } = new URL(url, 'https://localhost');
      if (pathname === '/readyz') state.checks++;
      else state.seen.push(`${method} ${pathname}`);
      const body = await text(request).catch(() => undefined);
      await state.stalled;
      if (!searchParams.has('watch')) {
        const metadata = { resourceVersion: String(store.version - (state.staleAnswers-- > 0 ? 1 : 0)) };
        const certificate = socket.getPeerX509Certificate()?.subject;
        return response.end(JSON.stringify({ host, certificate, headers, body, metadata }));
      }
      let sent = Number(searchParams.get('resourceVersion'));
      const send = () => {
        while (sent < store.version && !state.stalled) response.write(eventOf(++sent));
      };
      response.writeHead(200, { 'content-type': 'application/json' }).flushHeaders();
      for (const set of [store.watches, state.watches]) {
        set.add(send);
        response.on('close', () => set.delete(send));
      }
      send();
    },
  );
  server.on('upgrade', (_, socket) => {
    socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n');
    socket.on('error', () => {}).pipe(socket);
  });
  const port = await listen(server);
  return Object.assign(state, {
    port,
    start: () => listen(server, port),
    async kill() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
    /** It takes requests and answers none, as without a quorum, until the returned function is called. */
    stall() {
      let resolve;
      state.stalled = new Promise((done) => {
        resolve = done;
      });
      return () => {
        state.stalled = undefined;
        resolve();
      };
    },
  });
}

export const healthOf = async ({ api }) => (await api.fetch('/baton/healthz')).status;

/** Whose server answers a request to this front. */
export const servedBy = async ({ api }, method = 'GET') => (await api.json('/api/v1/pods', { method })).host;

/** A replica on each host, with all the others as its peers. */
export async function openReplicas(...hosts) {
  const keys = await makeKeys();
  const store = { version: 1, watches: new Set() };
  const replicas = await Promise.all(
    hosts.map(async (host) => {
      const server = await standIn(host, keys, store);
      const front = await openFront(keys, server.port);
      const revocations = tempDir();
      function client(identity) {
        const api = new Api({
          host: front.host,
          port: front.port,
          ca: readFileSync(keys.serverCa, 'utf8'),
          identity,
        });
        onTestFinished(() => api.close());
        return api;
      }
      return {
        host,
        server,
        front,
        revocations,
        client,
        api: client(),
        address: `${front.host}:${front.port}`,
        backend: `${front.host}:${server.port}`,
        follow: (peers, more) =>
          front.follow('a', server.port, {
            host,
            revocations,
            peers: peers.map((peer) => ({ host: peer.host, front: peer.address })),
            ...more,
          }),
      };
    }),
  );
  for (const each of replicas) await each.follow(replicas.filter((other) => other !== each));
  for (const each of replicas) await eventually(async () => expect(await healthOf(each)).toBe(200));
  return {
    ...Object.fromEntries(replicas.map((each) => [each.host, each])),
    keys,
    write() {
      store.version++;
      for (const send of store.watches) send();
      return store.version;
    },
    /** A certificate with its key, from the client CA or from the request-header CA. */
    async certificate(subject, ca = keys.clientCa) {
      const path = join(dirname(ca), 'issued.pem');
      return readFileSync(await issueTo(path, ca.replace(/\.crt$/, ''), subject), 'utf8');
    },
  };
}

/** Opens a watch, and collects the versions that come. */
export async function openWatch(api) {
  const response = await api.open('/api/v1/pods?watch=1&resourceVersion=1', { timeoutMs: 60_000 });
  const watch = { versions: [], isOver: false };
  response
    .setEncoding('utf8')
    .on('data', (chunk) =>
      watch.versions.push(...[...chunk.matchAll(/"(\d+)"/g)].map(([, at]) => Number(at))),
    )
    .on('error', () => {})
    .on('close', () => Object.assign(watch, { isOver: true }));
  return watch;
}
