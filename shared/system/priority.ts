import { writeFileSync } from 'node:fs';
import { hasCode } from '../errors.ts';
import { isAlive, leadsSession, type ProcessId } from './procfs.ts';

/** About nine times the usual share, and a fifth of it. */
const [raisedNice, loweredNice] = [-10, 7];
/** Without CAP_SYS_ADMIN, the kernel takes one change in 100 ms from the whole host. */
const retryMs = 110;

/** What each process's callers want of it. The highest priority counts. */
const wishes = new Map<number, number[]>();

/** The kernel shares the CPU between sessions. Their weight covers all threads, and no child in another session inherits it. */
function weighSession(id: ProcessId): void {
  try {
    // Any other process shares its session with a shell or the like.
    if (isAlive(id) && leadsSession(id.pid))
      writeFileSync(`/proc/${id.pid}/autogroup`, String(Math.min(...(wishes.get(id.pid) ?? [0]))));
  } catch (error) {
    // Otherwise it lacks CAP_SYS_NICE or autogroups, and takes its turn like any other.
    if (hasCode(error, 'EAGAIN')) setTimeout(() => weighSession(id), retryMs).unref();
  }
}

function wish(processes: ProcessId[], nice: number): () => void {
  function change(edit: (held: number[]) => number[]): void {
    for (const id of processes) {
      const held = edit(wishes.get(id.pid) ?? []);
      if (held.length === 0) wishes.delete(id.pid);
      else wishes.set(id.pid, held);
      weighSession(id);
    }
  }
  let ended = false;
  change((held) => [...held, nice]);
  return () => {
    if (!ended) change((held) => held.toSpliced(held.indexOf(nice), 1));
    ended = true;
  };
}

/** Gives processes more of a full CPU, where that is allowed, until the returned function is called. */
export function raisePriority(processes: ProcessId[]): () => void {
  return wish(processes, raisedNice);
}

/** Gives them less, likewise. */
export function lowerPriority(processes: ProcessId[]): () => void {
  return wish(processes, loweredNice);
}
