import { writeSync } from 'node:fs';
import { type DestinationStream, type Logger, pino, stdSerializers, stdTimeFunctions } from 'pino';
import { hasCode } from './errors.ts';
import { redact } from './redact.ts';

export type { Logger };

/** How long a write waits for a full pipe. After one line is lost, no write waits until the pipe's reader reads again. */
const patienceMs = 100;

const pause = (ms: number): unknown => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/** Drops lines that cannot be written, as on a full disk. pino's own destination would throw, and keep them in memory. */
function lossy(fd: number, lossNote: (count: number) => string): DestinationStream {
  let lost = 0;
  let cut = false;

  function put(text: string): boolean {
    let rest = Buffer.from(cut ? `\n${text}` : text);
    const deadline = performance.now() + (lost > 0 ? 0 : patienceMs);
    while (rest.length > 0) {
      try {
        rest = rest.subarray(writeSync(fd, rest));
        cut = rest.length > 0;
      } catch (error) {
        if (!hasCode(error, 'EAGAIN') || performance.now() >= deadline) return false;
        pause(2);
      }
    }
    return true;
  }

  return {
    write(line) {
      if (lost > 0 && put(lossNote(lost))) lost = 0;
      if (lost > 0 || !put(line)) lost++;
    },
  };
}

/** Redacts each value separately. Applied to the whole line, a secret's pattern would also swallow the JSON after it. */
function redactLine(line: string): string {
  return `${JSON.stringify(JSON.parse(line), (_, value) => (typeof value === 'string' ? redact(value) : value))}\n`;
}

/** An error's other fields may hold a command's output, or a client's settings. */
function describeError(error: unknown): unknown {
  if (!(error instanceof Error)) return error;
  const { type, code, message, stack } = stdSerializers.err(error);
  return { type, code, message, stack };
}

export function createLogger(service: string, fd = 2): Logger {
  const base = { service, pid: process.pid };
  const lossNote = (count: number): string =>
    `${JSON.stringify({ level: 40, time: new Date(), ...base, msg: `${count} lines could not be written` })}\n`;
  return pino(
    {
      base,
      timestamp: stdTimeFunctions.isoTime,
      serializers: { err: describeError },
      hooks: { streamWrite: redactLine },
    },
    lossy(fd, lossNote),
  );
}
