// How a service shows that its event loop runs, to Baton's supervisor and to systemd.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { identify, type ProcessId } from '../system/procfs.ts';

const notifyEveryMs = 8000;
/** A service that has not run for this long is replaced. systemd cannot tell why it has not. */
const watchdogMs = 35_000;

/** Set by Baton's own units. A NOTIFY_SOCKET alone may be that of another program's unit. */
export const watchdogVariable = 'BATON_WATCHDOG';

/** An abstract socket, which goes with its process. */
const socketOf = ({ pid, startTicks }: ProcessId): string => `\0baton-pulse-${pid}-${startTicks}`;

export function givePulse(): void {
  const id = identify(process.pid);
  if (id)
    createServer((socket) => socket.destroy())
      .on('error', () => {})
      .listen(socketOf(id))
      .unref();
  if (!process.env[watchdogVariable]) return;
  // The service turns the watchdog on itself, so that the unit also fits a release that does not feed it.
  const notify = (): void =>
    void spawn('systemd-notify', [`WATCHDOG_USEC=${watchdogMs * 1000}`, 'WATCHDOG=1'], {
      stdio: 'ignore',
    }).on('error', () => {});
  notify();
  setInterval(notify, notifyEveryMs).unref();
}

/** Resolves when the service has taken the connection. */
export async function feelPulse(id: ProcessId, signal: AbortSignal): Promise<void> {
  const socket = connect(socketOf(id)).resume();
  await once(socket, 'close', { signal }).finally(() => socket.destroy());
}
