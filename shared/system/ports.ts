import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { connect, createServer } from 'node:net';
import { BatonError } from './errors.ts';
import { readIfPresent } from './files.ts';

export const loopback = '127.0.0.1';

/** Why the port cannot be bound, as the system's error code. */
export function bindProblem(port: number, address = loopback): Promise<string | undefined> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy());
    server.once('error', (error: NodeJS.ErrnoException) => resolve(error.code ?? error.message));
    server.listen({ port, host: address, exclusive: true }, () => server.close(() => resolve(undefined)));
  });
}

export async function canBind(port: number, address = loopback): Promise<boolean> {
  return (await bindProblem(port, address)) === undefined;
}

/** How many IPv4 sockets listen on the port, on whichever addresses. */
export function countListeners(port: number): number {
  const listening = new RegExp(`:${port.toString(16).padStart(4, '0')} 0+:0+ 0A `, 'gi');
  return readIfPresent('/proc/net/tcp')?.match(listening)?.length ?? 0;
}

function canBindUdp(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = createSocket('udp4');
    socket.once('error', () => socket.close(() => resolve(false)));
    socket.bind(port, () => socket.close(() => resolve(true)));
  });
}

export function acceptsConnections(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ port, host: loopback, timeout: 1000 });
    const finish = (accepted: boolean) => (): void => {
      socket.destroy();
      resolve(accepted);
    };
    socket.once('connect', finish(true)).once('error', finish(false)).once('timeout', finish(false));
  });
}

/** The widest range that outgoing connections and NodePorts do not draw from. */
function leasableRange(): [number, number] {
  const ephemeral = readIfPresent('/proc/sys/net/ipv4/ip_local_port_range') ?? '32768 60999';
  const [low = 0, high = 0] = ephemeral.trim().split(/\s+/).map(Number);
  const below: [number, number] = [low > 12_000 ? 11_000 : 1024, Math.min(low, 30_000)];
  const above: [number, number] = [high + 1, 65_536];
  return below[1] - below[0] >= above[1] - above[0] ? below : above;
}

/** A port that is free on every address. It is random, so that installations rarely meet. */
export async function findFreePort(taken: (port: number) => boolean = () => false): Promise<number> {
  const [from, to] = leasableRange();
  for (let tries = 0; tries < 1000 && from < to; tries++) {
    const port = randomInt(from, to);
    if (!taken(port) && (await canBind(port, '0.0.0.0')) && (await canBindUdp(port))) return port;
  }
  throw new BatonError(
    'PortTaken',
    'no port is free outside the ephemeral range: narrow net.ipv4.ip_local_port_range',
  );
}
