import { readIfPresent } from './files.ts';

/** What a control plane with its controllers uses, with a margin. A roll needs as much again. */
export const slotBytes = 512 << 20;

/** The memory that new processes could have, and no more than this one's cgroup may have. */
export function availableMemory(): number {
  const host = Number(/^MemAvailable: *(\d+)/m.exec(readIfPresent('/proc/meminfo') ?? '')?.[1] ?? 0) * 1024;
  const limit = process.constrainedMemory() || Number.POSITIVE_INFINITY;
  return Math.min(host, limit);
}

/** A process's resident memory without its mapped files, which a second copy of the program would share. */
export function privateMemory(pid: number): number {
  return Number(/^RssAnon:\s*(\d+)/m.exec(readIfPresent(`/proc/${pid}/status`) ?? '')?.[1] ?? 0) * 1024;
}
