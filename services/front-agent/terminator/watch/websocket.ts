import type { Duplex } from 'node:stream';
import { type Call, drained, finish } from '../call.ts';
import type { Answer, Switched } from '../wire/answer.ts';
import type { Channel } from './channel.ts';
import { anyMessage, isJson, Splitter } from './encodings.ts';
import { Feed } from './feed.ts';

const opcodes = { text: 1, binary: 2, close: 8, ping: 9, pong: 10 };
const highBit = 0x80;
const maskBytes = 4;
/** The server ignores what a watch's client sends, so a frame from it need not be large. */
const largestFromClient = 1024 * 1024;
const normalClosure = Buffer.from([0x03, 0xe8]);

/** Where a frame's payload begins and ends, once its header has come. */
function extentOf(data: Buffer): { start: number; end: number } | undefined {
  const second = data[1];
  if (second === undefined) return undefined;
  const short = second % highBit;
  const lengthBytes = short === 127 ? 8 : short === 126 ? 2 : 0;
  const start = 2 + lengthBytes + (second >= highBit ? maskBytes : 0);
  if (data.length < start) return undefined;
  const length =
    short === 127 ? Number(data.readBigUInt64BE(2)) : short === 126 ? data.readUInt16BE(2) : short;
  return { start, end: start + length };
}

const frames = { lengthOf: (data: Buffer): number | undefined => extentOf(data)?.end };

function parse(frame: Buffer): { opcode: number; isLast: boolean; payload: Buffer } {
  const start = extentOf(frame)?.start ?? 0;
  const payload = frame.subarray(start);
  if (frame.readUInt8(1) >= highBit)
    for (const [at, byte] of payload.entries())
      payload[at] = byte ^ frame.readUInt8(start - maskBytes + (at % maskBytes));
  return { opcode: frame.readUInt8(0) % 16, isLast: frame.readUInt8(0) >= highBit, payload };
}

function frameOf(opcode: number, payload: Buffer): Buffer {
  const { length } = payload;
  const header = Buffer.alloc(length < 126 ? 2 : length < 2 ** 16 ? 4 : 10);
  header.set([highBit + opcode, length < 126 ? length : length < 2 ** 16 ? 126 : 127]);
  if (header.length === 4) header.writeUInt16BE(length, 2);
  if (header.length === 10) header.writeBigUInt64BE(BigInt(length), 2);
  return Buffer.concat([header, payload]);
}

/** An extension may compress the messages. Kubernetes's own servers agree to none. */
const switchIn = ({ switched, headers }: Answer): Switched | undefined =>
  headers['sec-websocket-extensions'] ? undefined : switched;

function messagesIn(answer: Answer): Feed | undefined {
  const socket = switchIn(answer)?.socket;
  if (!socket) return undefined;
  socket
    .on('data', (chunk: Buffer) => answer.add(chunk))
    .on('end', () => answer.end('whole'))
    .on('close', () => answer.end('broken'))
    .resume();
  if (socket.destroyed) answer.end('broken');
  const parts: Buffer[] = [];
  return new Feed(answer, frames, (frame) => {
    const { opcode, isLast, payload } = parse(frame);
    if (opcode >= opcodes.close) return opcode === opcodes.close ? 'ended' : undefined;
    parts.push(payload);
    return isLast ? Buffer.concat(parts.splice(0)) : undefined;
  });
}

/** Completes the client's handshake, if the server has completed its own. */
export function overWebSocket(
  call: Call,
  client: Duplex,
  first: Answer,
  stallMs: number,
): Channel | undefined {
  const head = switchIn(first)?.head;
  if (!head) return undefined;
  client.write(head, 'latin1');
  const switched = { ...call, out: client };
  const write = (opcode: number, payload: Buffer): Promise<void> | undefined =>
    client.writableEnded || client.write(frameOf(opcode, payload)) ? undefined : drained(switched, stallMs);
  function end(): void {
    if (client.writableEnded) return;
    finish(switched, stallMs, frameOf(opcodes.close, normalClosure));
    client.once('finish', () => client.destroy());
  }
  async function listen(): Promise<void> {
    const splitter = new Splitter(frames, largestFromClient);
    for await (const chunk of client.iterator({ destroyOnReturn: false })) {
      splitter.add([chunk]);
      for (let frame = splitter.next(); frame; frame = splitter.next()) {
        const { opcode, payload } = parse(frame);
        if (opcode === opcodes.close) return;
        if (opcode === opcodes.ping) await write(opcodes.pong, payload);
      }
    }
  }
  listen().then(end, call.abort);
  return {
    reader: anyMessage,
    eventsIn: messagesIn,
    send: (event) => write(isJson(event) ? opcodes.text : opcodes.binary, event),
    end,
  };
}
