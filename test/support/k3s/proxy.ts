import { Agent, request } from 'node:https';
import { pipeline } from 'node:stream';
import { json } from 'node:stream/consumers';
import { connect, createSecureContext } from 'node:tls';
import { isSignedBy, readPair, twinOf } from './pki.ts';
import { version } from './process.ts';

const host = '127.0.0.1';
const hopByHop = /^(:|(connection|keep-alive|transfer-encoding|host|expect)$)/i;
const pairsOf = (raw) => raw.flatMap((name, at) => (at % 2 ? [] : [[name, raw[at + 1]]]));

/**
 * k3s calls its apiserver's handler in-process, which sees the client's own certificate. The nearest
 * thing across a socket is a twin of that certificate, from the same CA.
 */
export function apiProxy(port) {
  const ca = readPair('tls/server-ca').cert;
  const signers = ['tls/client-ca', 'tls/request-header-ca'].map(readPair);
  const byCertificate = new Map();
  const byConnection = new WeakMap();

  async function identify({ raw, subject }) {
    const signer = raw && signers.find((each) => isSignedBy(raw, each));
    const secureContext = createSecureContext({ ca, ...(signer && (await twinOf(raw, signer))) });
    // Idle sockets go well before the apiserver's 90 s, so that no request meets one as it closes.
    const agent = new Agent({ keepAlive: true, timeout: 30_000, secureContext });
    return { agent, secureContext, groups: signer === signers[0] ? [subject.O ?? []].flat() : undefined };
  }

  function clientOf({ stream, socket }) {
    const connection = stream?.session ?? socket;
    if (!byConnection.has(connection)) byConnection.set(connection, socket.getPeerCertificate?.() ?? {});
    const given = byConnection.get(connection);
    const peer = Date.parse(given.valid_to) > Date.now() ? given : {};
    if (!byCertificate.has(peer.fingerprint256)) byCertificate.set(peer.fingerprint256, identify(peer));
    return byCertificate.get(peer.fingerprint256);
  }

  function forward(incoming, response, { agent }, unreachable) {
    const { method, url: path, stream } = incoming;
    const headers = pairsOf(incoming.rawHeaders).filter(([name]) => !hopByHop.test(name));
    headers.push(['host', incoming.headers[':authority'] ?? incoming.headers.host ?? host]);
    // Node frames the body of a DELETE only when told to.
    const hasBody = stream ? !stream.endAfterHeaders : incoming.headers['transfer-encoding'];
    if (hasBody && !incoming.headers['content-length']) headers.push(['transfer-encoding', 'chunked']);

    const outgoing = request({ host, port, method, path, agent, servername: '', headers: headers.flat() });
    outgoing.on('response', async (answer) => {
      const kept = Object.entries(answer.headers).filter(([name]) => !hopByHop.test(name));
      if (method === 'GET' && /^\/version\/?(\?|$)/.test(path) && answer.statusCode === 200) {
        const body = await json(answer).catch(() => ({}));
        response.writeHead(200, { 'content-type': 'application/json' });
        return response.end(JSON.stringify({ ...body, gitVersion: version }, null, 2));
      }
      response.writeHead(answer.statusCode, Object.fromEntries(kept));
      // A quiet watch has headers and nothing else.
      if (!stream && !answer.headers['content-length']) response.flushHeaders();
      answer.on('error', (error) => response.destroy(error)).pipe(response);
    });
    outgoing.on('error', () => response.headersSent || unreachable());
    response.on('close', () => {
      outgoing.destroy();
      // After an early answer, an unread body would block the connection's next request.
      incoming.unpipe().resume();
    });
    outgoing.setNoDelay(true);
    incoming.pipe(outgoing);
  }

  async function upgrade(incoming, socket, head) {
    socket.on('error', () => {});
    const upstream = connect({ host, port, secureContext: (await clientOf(incoming)).secureContext });
    const lines = pairsOf(incoming.rawHeaders).map((pair) => `${pair.join(': ')}\r\n`);
    upstream.write(`${incoming.method} ${incoming.url} HTTP/1.1\r\n${lines.join('')}\r\n`);
    upstream.write(head);
    pipeline(socket, upstream, socket, () => {});
  }

  return { clientOf, forward, upgrade };
}
