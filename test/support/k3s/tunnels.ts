import { connect } from 'node:http2';
import { Duplex, pipeline } from 'node:stream';

/** Node's HTTP/2 would take a TLS socket over, and refuse one that has agreed on HTTP/1.1. */
export function plainStream(socket) {
  const stream = new Duplex({
    read() {},
    write: (chunk, _, done) => socket.write(chunk, () => done()),
    destroy: (_, done) => done(void socket.destroy()),
  });
  socket.on('data', (chunk) => stream.push(chunk));
  socket
    .on('error', () => {})
    .on('end', () => stream.destroy())
    .on('close', () => stream.destroy());
  return stream;
}

/**
 * The server's end of the agents' tunnels. Where k3s speaks its own protocol over a WebSocket, this speaks
 * HTTP/2 backwards. An agent lists its addresses, which k3s would learn from Nodes and Pods.
 */
export function tunnelServer(clientOf) {
  const sessions = new Map();
  const answer = (status) => `HTTP/1.1 ${status}\r\n\r\n`;

  async function admits(request, socket, group) {
    socket.on('error', () => {});
    if ((await clientOf(request)).groups?.includes(group)) return true;
    socket.end(answer('403 Forbidden'));
    return false;
  }

  async function accept(request, socket) {
    if (!(await admits(request, socket, 'system:nodes'))) return;
    socket.write(answer('101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: tunnel'));
    const session = connect('http://agent', { createConnection: () => plainStream(socket) });
    session.on('error', () => {});
    for (const address of request.headers['stand-in-addresses'].split(',')) sessions.set(address, session);
  }

  /** Without a tunnel k3s dials a pod itself, which fails on a host that is not on the pods' network. */
  async function dial(request, socket) {
    if (!(await admits(request, socket, 'system:masters'))) return;
    const session = sessions.get(request.url.replace(/:\d+$/, ''));
    if (!session || session.destroyed || session.closed) return socket.end(answer('502 Bad Gateway'));
    const stream = session.request({ ':method': 'CONNECT', ':authority': request.url });
    socket.write(answer('200 OK'));
    pipeline(socket, stream, socket, () => socket.destroy());
  }

  return { accept, dial };
}
