import { BatonError, hasCode } from './errors.ts';
import { isAlive, type ProcessId } from './procfs.ts';
import { becomes } from './time.ts';

const killWaitMs = 30_000;

/** Signals the process if it is still the one that `id` names. */
export function signalProcess(id: ProcessId, signal: NodeJS.Signals): void {
  try {
    if (isAlive(id)) process.kill(id.pid, signal);
  } catch (error) {
    if (!hasCode(error, 'ESRCH')) throw error;
  }
}

/** Kills what is left of the process group that `leader` began, such as the children of a wrapper script. */
export function killGroup(leader: number | undefined): void {
  try {
    if (leader !== undefined) process.kill(-leader, 'SIGKILL');
  } catch (error) {
    if (!hasCode(error, 'ESRCH', 'EPERM')) throw error;
  }
}

/** Waits for the process to exit, and kills it after `graceMs`. Returns whether it had to. */
export async function awaitExit(id: ProcessId, graceMs: number): Promise<{ killed: boolean }> {
  const gone = (): boolean => !isAlive(id);
  if (await becomes(gone, graceMs)) return { killed: false };
  signalProcess(id, 'SIGKILL');
  if (await becomes(gone, killWaitMs)) return { killed: true };
  throw new BatonError('Timeout', `process ${id.pid} survives SIGKILL: check the host's disks`);
}
