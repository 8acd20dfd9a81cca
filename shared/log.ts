import { destination, type Logger, pino, stdTimeFunctions } from 'pino';

export type { Logger };

export function createLogger(service: string): Logger {
  return pino(
    { base: { service, pid: process.pid }, timestamp: stdTimeFunctions.isoTime },
    destination({ dest: 2, sync: true }),
  );
}
