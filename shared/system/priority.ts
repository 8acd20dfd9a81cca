import { writeFileSync } from 'node:fs';
import { hasCode } from './errors.ts';
import { isAlive, leadsSession, type ProcessId } from './procfs.ts';
import type { Instance } from './runner/runner.ts';
import { askSystemd } from './systemd.ts';

/** A raised process gets about nine times the usual share of the CPU. */
const raisedNice = -10;
/** Without CAP_SYS_ADMIN, the kernel takes one change in 100 ms from the whole host. */
const retryMs = 110;

/** By pid, how many callers want the process raised. */
const wishes = new Map<number, number>();
const niceOf = ({ pid }: ProcessId): number => (wishes.has(pid) ? raisedNice : 0);

/** The units whose weight is being changed. */
const changing = new Set<string>();

/** In a cgroup with the CPU controller on, the kernel ignores sessions and shares the CPU between cgroups. */
async function weighUnit(id: Instance, unit: string): Promise<void> {
  if (changing.has(unit)) return;
  changing.add(unit);
  // One command at a time, so that the last wish is the one that stays.
  for (let applied: number | undefined; applied !== niceOf(id) && isAlive(id); ) {
    applied = niceOf(id);
    // Each step of nice is worth a quarter, and an empty weight is the default.
    const weight = applied === 0 ? '' : Math.round(100 * 1.25 ** -applied);
    // It fails if the unit has just ended. A priority is never worth a failed roll.
    await askSystemd('systemctl', 'set-property', '--runtime', '--', unit, `CPUWeight=${weight}`).catch(
      () => {},
    );
  }
  changing.delete(unit);
}

/** The kernel shares the CPU between sessions. Their weight covers all threads, and no child in another session inherits it. */
function weighSession(id: ProcessId): void {
  try {
    // A process that does not lead its session shares it with a shell or the like, whose priority must not change.
    if (isAlive(id) && leadsSession(id.pid)) writeFileSync(`/proc/${id.pid}/autogroup`, String(niceOf(id)));
  } catch (error) {
    // Any other error means that CAP_SYS_NICE or autogroups are missing. The process then keeps its usual priority.
    if (hasCode(error, 'EAGAIN')) setTimeout(() => weighSession(id), retryMs).unref();
  }
}

/** Gives processes more of a full CPU, where that is allowed, until the returned function is called. */
export function raisePriority(processes: Instance[]): () => void {
  function change(by: number): void {
    for (const id of processes) {
      const count = (wishes.get(id.pid) ?? 0) + by;
      if (count === 0) wishes.delete(id.pid);
      else wishes.set(id.pid, count);
      weighSession(id);
      if (id.unit) void weighUnit(id, id.unit);
    }
  }
  let ended = false;
  change(1);
  return () => {
    if (!ended) change(-1);
    ended = true;
  };
}
