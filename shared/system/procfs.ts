import { readFileSync, readlinkSync } from 'node:fs';
import * as z from 'zod';
import { hasCode } from './errors.ts';
import { listIfPresent, readIfPresent } from './files.ts';

/** A pid alone may be reused. With its start time and the boot, it names one process for ever. */
export type ProcessId = z.infer<typeof processId>;

export const processId = z.object({ pid: z.number(), startTicks: z.number(), bootId: z.string() });

let thisBoot: string | undefined;

export function bootId(): string {
  thisBoot ??= readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  return thisBoot;
}

function readStat(
  dir: string,
): { state: string; session: number; threads: number; startTicks: number; cpuTicks: number } | undefined {
  const stat = readIfPresent(`${dir}/stat`);
  if (!stat) return undefined;
  // The command name, in parentheses, may itself hold spaces and parentheses.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ', 20);
  return {
    state: fields[0] ?? '',
    session: Number(fields[3]),
    cpuTicks: Number(fields[11]) + Number(fields[12]),
    threads: Number(fields[17]),
    startTicks: Number(fields[19]),
  };
}

export function identify(pid: number): ProcessId | undefined {
  const stat = readStat(`/proc/${pid}`);
  // A zombie with other threads still has its sockets open.
  if (!stat || ('ZX'.includes(stat.state) && stat.threads <= 1)) return undefined;
  return { pid, startTicks: stat.startTicks, bootId: bootId() };
}

export function isAlive(id: ProcessId): boolean {
  return id.bootId === bootId() && identify(id.pid)?.startTicks === id.startTicks;
}

/** Far cheaper than `isAlive`, but true of a zombie too, and of a stranger that has the pid now. */
export function mayBeAlive({ pid }: ProcessId): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return hasCode(error, 'EPERM');
  }
}

/** Whether a signal such as SIGSTOP has stopped the process. */
export function isSuspended(id: ProcessId): boolean {
  return readStat(`/proc/${id.pid}`)?.state === 'T' && isAlive(id);
}

export function leadsSession(pid: number): boolean {
  return readStat(`/proc/${pid}`)?.session === pid;
}

/** Whether any of the process's threads is running, or waiting for a CPU or the disk. */
export function isBusy(pid: number): boolean {
  return listIfPresent(`/proc/${pid}/task`).some((task) => {
    const state = readStat(`/proc/${pid}/task/${task}`)?.state;
    return state === 'R' || state === 'D';
  });
}

const msPerTick = 10;

/** The CPU time that the process has had, in user mode and in the kernel. */
export function cpuMs(pid: number): number {
  return (readStat(`/proc/${pid}`)?.cpuTicks ?? 0) * msPerTick;
}

export function allPids(): number[] {
  return listIfPresent('/proc').map(Number).filter(Boolean);
}

export function argumentsOf(pid: number): string[] {
  return (readIfPresent(`/proc/${pid}/cmdline`) ?? '').split('\0').slice(1, -1);
}

function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}

/** The running program's path. It ends in ` (deleted)` once the file has been replaced. */
export function programOf(pid: number): string | undefined {
  return linkTarget(`/proc/${pid}/exe`);
}

/** The sockets that listen on a TCP port, in a process's network namespace. The kernel takes long over this. */
function listeningSockets(pid: number, port: number): string[] {
  const hexPort = port.toString(16).toUpperCase().padStart(4, '0');
  const listener = new RegExp(`^ *\\d+: \\w+:${hexPort} \\S+ 0A(?: +\\S+){5} +(\\d+)`, 'gm');
  return ['tcp', 'tcp6'].flatMap((table) =>
    [...(readIfPresent(`/proc/${pid}/net/${table}`) ?? '').matchAll(listener)].map(
      ([, inode]) => `socket:[${inode}]`,
    ),
  );
}

function socketsOf(pid: number): string[] {
  return listIfPresent(`/proc/${pid}/fd`)
    .flatMap((fd) => linkTarget(`/proc/${pid}/fd/${fd}`) ?? [])
    .filter((target) => target.startsWith('socket:'));
}

/** Whether this very process, and not some other, listens on the TCP port. */
export function listensOn(pid: number, port: number): boolean {
  const own = socketsOf(pid);
  return own.length > 0 && listeningSockets(pid, port).some((socket) => own.includes(socket));
}

/** Of the processes that this account can read, the one that listens on the TCP port. */
export function listenerOf(port: number): number | undefined {
  const byNamespace = new Map<string, string[]>();
  return allPids().find((pid) => {
    const namespace = linkTarget(`/proc/${pid}/ns/net`);
    if (!namespace) return false;
    try {
      const listening = byNamespace.get(namespace) ?? listeningSockets(pid, port);
      // A process that has just exited shows no sockets, so its answer must not be remembered for its namespace.
      if (linkTarget(`/proc/${pid}/ns/net`) === namespace) byNamespace.set(namespace, listening);
      return listening.length > 0 && socketsOf(pid).some((socket) => listening.includes(socket));
    } catch {
      return false;
    }
  });
}
