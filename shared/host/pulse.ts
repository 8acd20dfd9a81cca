// How one of Baton's processes shows that its event loop runs, to its keeper and to systemd.

import { spawn } from 'node:child_process';
import { connect, createServer } from 'node:net';
import { identify, type ProcessId } from '../system/procfs.ts';
import { askOver } from '../system/tethers.ts';

const notifyEveryMs = 8000;
/** A service that has not run for this long is replaced. systemd cannot tell why it has not. */
const watchdogMs = 35_000;

/** Set by Baton's own units. A NOTIFY_SOCKET alone may be that of another program's unit. */
export const watchdogVariable = 'BATON_WATCHDOG';

/** An abstract socket, which goes with its process. */
const socketOf = ({ pid, startTicks }: ProcessId): string => `\0baton-echo-${pid}-${startTicks}`;

/** Any account can connect to an abstract socket, and must not be able to use up our descriptors. */
const mostConnections = 8;

export function givePulse(): void {
  const id = identify(process.pid);
  const server = createServer(
    (socket) =>
      void socket
        .on('error', () => {})
        .unref()
        .pipe(socket),
  );
  server.maxConnections = mostConnections;
  if (id)
    server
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

/** Each call of the returned function resolves when the process has echoed a byte. The connection is its tether. */
export function pulseOf(id: ProcessId, ended: AbortSignal): () => Promise<void> {
  return askOver(() => connect(socketOf(id)), '?', ended, id);
}
