import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf } from '../../../shared/system/errors.ts';
import { loopback } from '../../../shared/system/ports.ts';
import { within } from '../../../shared/system/time.ts';
import { Giver, openTaker } from '../socket-channel.ts';
import { acceptLending, isLent, stopReading, writeAtOnce } from './sockets.ts';

/** Each step takes a millisecond. The bound is for a Node on which it never ends. */
const stepBoundMs = 5000;

async function expectStep<T>(failure: string, step: Promise<T>): Promise<T> {
  // On a host that stood still, the timer and the step are due together, and timers run first.
  const result = (await within(step, stepBoundMs)) ?? (await within(step, 100));
  if (result === undefined) throw new Error(failure);
  return result;
}

/** Passes a socket from this process to itself. */
async function passOn(socket: Socket, keep: (socket: Socket) => Socket): Promise<Socket> {
  const name = `\0baton-check-${randomUUID()}`;
  const server = createServer({ pauseOnConnect: true }).listen(name);
  try {
    const near = connect(name).pause();
    const [[far]] = await Promise.all([once(server, 'connection'), once(near, 'connect')]);
    const giver = new Giver(near);
    keep(giver.channel);
    giver.give(socket);
    return await new Promise((resolve) => keep(openTaker(far, (taken) => taken && resolve(taken))));
  } finally {
    server.close();
  }
}

async function exercise(server: Server, sockets: Socket[]): Promise<void> {
  const keep = (socket: Socket): Socket => {
    sockets.push(socket.on('error', () => {}));
    return socket;
  };
  const accepting = new Promise<Socket>((resolve, reject) => {
    server.on('connection', (socket) => {
      keep(socket);
      reject(new Error('a listener does not hand over the connections that it accepts'));
    });
    acceptLending(server, (socket) => resolve(keep(socket)));
  });
  const peer = keep(connect({ host: loopback, port: (server.address() as AddressInfo).port, noDelay: true }));
  const socket = await expectStep('a listener accepts no connection', accepting);

  peer.write('?');
  const [chunk] = await expectStep('an accepted socket reads nothing', once(socket.resume(), 'data'));
  if (!isLent(chunk) || String(chunk) !== '?')
    throw new Error('a socket does not read into the buffer that it is given');

  let readOn = false;
  socket.on('data', () => {
    readOn = true;
  });
  stopReading(socket);
  socket.resume();
  peer.write('?');

  if (writeAtOnce(socket, Buffer.from('!')) !== 1) throw new Error("a socket's descriptor takes no write");
  await expectStep("a write to a socket's descriptor does not arrive", once(peer, 'data'));
  await nextTurn();
  if (readOn) throw new Error('a socket that was stopped goes on reading');

  const taken = await expectStep('a socket that is passed on does not arrive', passOn(socket, keep));
  const [rest] = await expectStep('a socket that was passed on reads nothing', once(keep(taken), 'data'));
  if (String(rest) !== '?') throw new Error('a socket that was passed on has lost bytes');
}

/** Tries all that `sockets.ts` and `../socket-channel.ts` use on a connection of its own, before any client's bytes depend on it. */
export async function checkSockets(): Promise<void> {
  const server = createServer();
  const sockets: Socket[] = [];
  await once(server.listen(0, loopback), 'listening');
  try {
    await exercise(server, sockets);
    // A reset leaves no port waiting to be reused, and a front may be about to bind it.
    sockets[0]?.resetAndDestroy();
  } catch (cause) {
    throw new Error(
      `it cannot run on Node ${process.version}, where ${messageOf(cause)}. Run Baton on Node 22, 24 or 26`,
      { cause },
    );
  } finally {
    server.close();
    for (const socket of sockets) socket.destroy();
  }
}
